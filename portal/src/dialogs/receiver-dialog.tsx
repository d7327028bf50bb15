import type { VNode } from 'preact';
import { useRef, useState } from 'preact/hooks';
import type { UrlProblem } from '../../../src/domain/url-problems.js';
import { api, type Receiver } from '../api.js';
import { useTexts } from '../i18n/index.js';
import { go } from '../place.js';
import { useAction } from '../requests.js';
import { Dialog } from '../ui/dialog.js';
import { CheckField, TextField } from '../ui/field.js';
import { ErrorNotice, Notice } from '../ui/notice.js';
import { doubtAbout } from '../urls.js';
import { editedIn, type Form, formOf, patchOf } from './receiver-form.js';
import { ReceiverOptions } from './receiver-options.js';
import { showSecretOf } from './secret-dialog.js';

/** Edits a receiver or, without one, adds one and shows its secret. */
export function ReceiverDialog({ receiver, onClose }: { receiver?: Receiver; onClose: () => void }): VNode {
  const t = useTexts();
  const [before] = useState(formOf(receiver));
  const [form, setForm] = useState(before);
  const [showsOptions, setShowsOptions] = useState(false);

  // Only what was edited, so that it undoes no one else's edit, and a URL whose DNS broke is not checked. A field that has been
  // sent stays edited, since that request may have gone through.
  const [edited] = useState(new Set<keyof Form>(receiver ? [] : ['url', 'auto_recover']));

  const action = useAction(
    async (key) => {
      for (const name of editedIn(form, before)) edited.add(name);
      const patch = patchOf(form, [...edited]);
      return receiver
        ? api.update(receiver.id, patch).then(() => undefined)
        : showSecretOf(api.connect(patch, key));
    },
    (added) => (added ? go({ receiver: added.id }) : onClose()),
  );
  const doubt = form.url !== before.url && doubtAbout(form.url);
  const { error } = action;
  // Headers cannot be read, so those that a request may have replaced cannot be put back.
  const haveHeadersGone = useRef(false);
  haveHeadersGone.current ||= error?.code === 'unanswered' && edited.has('headers') && form.headers !== null;
  const urlFault = error?.faultIn('url');
  const options = (
    <ReceiverOptions
      form={form}
      edit={(changes) => setForm({ ...form, ...changes })}
      error={error}
      headerNames={haveHeadersGone.current ? [] : (receiver?.header_names ?? [])}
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
      <div role="status">{doubt && <Notice tone="waiting">{t.form.doubts[doubt]}</Notice>}</div>
      <CheckField
        label={t.form.auto_recover}
        help={t.form.autoRecoverHelp}
        checked={form.auto_recover}
        onChange={(auto_recover) => setForm({ ...form, auto_recover })}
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
