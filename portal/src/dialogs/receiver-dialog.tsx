import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { UrlProblem } from '../../../src/domain/url-problems.js';
import { api, type Receiver, type ReceiverFields } from '../api.js';
import { useTexts } from '../i18n/index.js';
import { go } from '../place.js';
import { useAction } from '../requests.js';
import { Dialog } from '../ui/dialog.js';
import { TextField } from '../ui/field.js';
import { ErrorNotice } from '../ui/notice.js';
import { newSecret } from './secret-dialog.js';

/** Only what was edited here, so that it undoes no one else's edit, and a URL whose DNS broke is not checked. */
function changesTo(before: ReceiverFields, after: ReceiverFields): Partial<ReceiverFields> {
  const names = Object.keys(after) as (keyof ReceiverFields)[];
  const changed = names.filter((name) => JSON.stringify(before[name]) !== JSON.stringify(after[name]));
  return Object.fromEntries(changed.map((name) => [name, after[name]]));
}

/** Edits a receiver or, without one, adds one and shows its secret. */
export function ReceiverDialog({ receiver, onClose }: { receiver?: Receiver; onClose: () => void }): VNode {
  const t = useTexts();
  const allTypes = Object.keys(t.events) as Receiver['event_types'];
  const [url, setUrl] = useState(receiver?.url ?? '');
  const [description, setDescription] = useState(receiver?.description ?? '');
  const [types, setTypes] = useState(receiver?.event_types ?? allTypes);
  const [before] = useState(receiver);
  const action = useAction();

  async function save(): Promise<void> {
    const fields: ReceiverFields = { url, description: description.trim() || null, event_types: types };
    if (before) {
      await api.update(before.id, changesTo(before, fields));
      onClose();
    } else {
      const { id, secret } = await api.connect(fields);
      newSecret.set({ secret });
      go({ receiver: id });
    }
  }

  const faults = action.error?.errors ?? [];
  const urlFault = faults.find(({ field }) => field === 'url');
  const run = (): void => (types.length > 0 ? action.run(save) : undefined);

  return (
    <Dialog
      title={receiver ? t.form.editTitle : t.list.add}
      onClose={onClose}
      submit={{ label: receiver ? t.form.save : t.list.add, run, isBusy: action.isBusy }}
    >
      <TextField
        label={t.form.url}
        value={url}
        onChange={setUrl}
        inputMode="url"
        placeholder="https://example.com/webhooks"
        help={t.form.urlHelp}
        error={urlFault && t.urlProblems[urlFault.reason as UrlProblem]}
      />
      <TextField
        label={t.form.description}
        value={description}
        onChange={setDescription}
        error={faults.some(({ field }) => field === 'description') && t.form.badDescription}
      />
      <fieldset>
        <legend>{t.form.events}</legend>
        {allTypes.map((type) => (
          <label key={type} class="check">
            <input
              type="checkbox"
              checked={types.includes(type)}
              onChange={() => setTypes(allTypes.filter((each) => types.includes(each) !== (each === type)))}
            />
            <span>
              <code>{type}</code>
              <span class="small muted">{t.events[type]}</span>
            </span>
          </label>
        ))}
        {types.length === 0 && (
          <p class="small fault" role="alert">
            {t.form.noEvents}
          </p>
        )}
      </fieldset>
      {faults.length === 0 && <ErrorNotice error={action.error} />}
    </Dialog>
  );
}
