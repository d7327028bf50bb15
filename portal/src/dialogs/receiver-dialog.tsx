import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { UrlProblem } from '../../../src/domain/url-problems.js';
import { api, type Receiver } from '../api.js';
import { useTexts } from '../i18n/index.js';
import { go } from '../place.js';
import { useAction } from '../requests.js';
import { Dialog } from '../ui/dialog.js';
import { TextField } from '../ui/field.js';
import { ErrorNotice } from '../ui/notice.js';
import { changesOf, formOf } from './receiver-form.js';
import { ReceiverOptions } from './receiver-options.js';
import { showSecretOf } from './secret-dialog.js';

/** Edits a receiver or, without one, adds one and shows its secret. */
export function ReceiverDialog({ receiver, onClose }: { receiver?: Receiver; onClose: () => void }): VNode {
  const t = useTexts();
  const [before] = useState(formOf(receiver));
  const [form, setForm] = useState(before);
  const [showsOptions, setShowsOptions] = useState(false);

  const action = useAction(async () => {
    const changes = changesOf(form, before);
    if (receiver) return api.update(receiver.id, changes).then(onClose);
    const added = await showSecretOf(api.connect({ url: form.url, ...changes }));
    if (added) go({ receiver: added.id });
  });
  const { error } = action;
  const urlFault = error?.faultIn('url');
  const options = (
    <ReceiverOptions
      form={form}
      edit={(changes) => setForm({ ...form, ...changes })}
      error={error}
      headerNames={receiver?.header_names ?? []}
    />
  );

  return (
    <Dialog
      title={receiver ? t.form.editTitle : t.list.add}
      onClose={onClose}
      submit={{ label: receiver ? t.form.save : t.list.add, action }}
    >
      <TextField
        label={t.form.url}
        value={form.url}
        onChange={(url) => setForm({ ...form, url })}
        inputMode="url"
        placeholder="https://example.com/webhooks"
        help={t.form.urlHelp}
        error={urlFault && t.urlProblems[urlFault.reason as UrlProblem]}
      />
      {receiver ? (
        options
      ) : (
        <details
          open={showsOptions || error?.errors.some((fault) => fault !== urlFault)}
          onToggle={(event) => setShowsOptions(event.currentTarget.open)}
        >
          <summary>{t.form.more}</summary>
          {options}
        </details>
      )}
      {error?.errors.length === 0 && <ErrorNotice error={error} />}
    </Dialog>
  );
}
