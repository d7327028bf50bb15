import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Receiver } from '../api.js';
import { useTexts } from '../i18n/index.js';
import { go } from '../place.js';
import { useAction } from '../requests.js';
import { Dialog } from '../ui/dialog.js';
import { CheckField } from '../ui/field.js';
import { ErrorNotice, Notice } from '../ui/notice.js';
import { DestinationFields, DestinationSwitch } from './destination.js';
import { ClashError, useDraft } from './receiver-draft.js';
import { CREDENTIALS, type FieldName, formOf, keeps, movesHost } from './receiver-form.js';
import { ReceiverOptions } from './receiver-options.js';

const DESTINATION_FIELDS = ['url', 'address', 'chatId'];

/** Edits a receiver. Without `receiver`, adds a new receiver and shows its secret. */
export function ReceiverDialog({ receiver, onClose }: { receiver?: Receiver; onClose: () => void }): VNode {
  const t = useTexts();
  const { before, form, edit, sent, save } = useDraft(receiver);
  const [showsOptions, setShowsOptions] = useState(false);
  const action = useAction(save, (added) => (added ? go({ receiver: added.id }) : onClose()));
  const { error } = action;
  // Stored credentials cannot be read, so they cannot be put back after a request that may have replaced them.
  const [gone] = useState(new Set<FieldName>());
  if (error?.code === 'unanswered')
    for (const name of CREDENTIALS) if (sent.has(name) && !keeps(form, name)) gone.add(name);
  const stored = receiver && {
    header_names: gone.has('headers') ? [] : receiver.header_names,
    client_certificate: gone.has('client_certificate') ? null : receiver.client_certificate,
    oauth: gone.has('oauth') ? null : receiver.oauth,
  };
  const isMoving = movesHost(form, before);
  // Someone else may have stored a credential since this dialog opened.
  const isOwed = (name: (typeof CREDENTIALS)[number]): boolean =>
    keeps(form, name) ||
    (!sent.has(name) && !form[name] && !keeps(before, name) && keeps(formOf(receiver), name));
  const owed = isMoving ? CREDENTIALS.filter(isOwed).map((name) => t.audit.fields[name]) : [];
  const section = { form, error, edit };
  const options = <ReceiverOptions {...section} stored={stored} movesHost={isMoving} />;

  return (
    <Dialog
      title={receiver ? t.form.editTitle : t.list.add}
      besideTitle={<DestinationSwitch {...section} before={before} />}
      onClose={onClose}
      submit={{ label: receiver ? t.form.save : t.list.add, action }}
    >
      <DestinationFields {...section} before={before} />
      {owed.length > 0 && <Notice tone="waiting">{t.security.moves(owed.join(', '))}</Notice>}
      <CheckField
        label={t.form.auto_recover}
        help={t.form.autoRecoverHelp}
        checked={form.auto_recover}
        onChange={(auto_recover) => edit({ auto_recover })}
      />
      {receiver ? (
        options
      ) : (
        <details
          open={showsOptions || error?.errors.some(({ field }) => !DESTINATION_FIELDS.includes(field))}
          onToggle={(event) => setShowsOptions(event.currentTarget.open)}
        >
          <summary>{t.form.more}</summary>
          {options}
        </details>
      )}
      {error instanceof ClashError ? (
        <div class="notice waiting" role="alert">
          {t.form.clash(error.fields.map((name) => t.audit.fields[name]).join(', '))}
        </div>
      ) : (
        <ErrorNotice error={error} />
      )}
    </Dialog>
  );
}
