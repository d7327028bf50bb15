/** The state of the receiver's form, and how it is saved without undoing what someone else has saved meanwhile. */
import { useRef, useState } from 'preact/hooks';
import { api, type Receiver } from '../api.js';
import { ApiError } from '../http.js';
import { mayHaveSucceeded } from '../requests.js';
import {
  doubtIn,
  editedIn,
  faultIn,
  type FieldName,
  type Form,
  formOf,
  patchOf,
  UNCONFIRMED,
} from './receiver-form.js';
import { showSecretOf } from './secret-dialog.js';

/** The event types that this person has ticked (true) or unticked (false). */
type Ticks = Map<string, boolean>;

function withTicks(types: string[], ticks: Ticks): string[] {
  if (ticks.size === 0) return types;
  return [...new Set([...types, ...ticks.keys()])].filter((type) => ticks.get(type) ?? true).sort();
}

/** Someone else has changed these fields since the form was opened. */
export class ClashError extends ApiError {
  constructor(readonly fields: FieldName[]) {
    super('receiver_changed');
  }
}

interface Draft {
  before: Form;
  form: Form;
  edit: (changes: Partial<Form>) => void;
  /** The fields of the requests that may have succeeded. They are sent again, even if they were changed back. */
  sent: ReadonlySet<FieldName>;
  /** Returns the receiver if it is new. */
  save: (key: string) => Promise<Receiver | undefined>;
}

export function useDraft(receiver: Receiver | undefined): Draft {
  const [before] = useState(formOf(receiver));
  const [typed, setTyped] = useState(before);
  const [ticks, setTicks] = useState<Ticks>(new Map());
  const [sent] = useState(new Set<FieldName>(receiver ? [] : ['url', 'auto_recover']));
  /** The stored values and the URL that this person has been warned about. */
  const [known, doubtedUrl] = [useRef(before), useRef(before.url)];
  const storedTypes = receiver?.event_types ?? before.event_types;
  const form = { ...typed, event_types: withTicks(storedTypes, ticks) };

  function tick(chosen: string[]): void {
    const next = new Map(ticks);
    for (const type of [...chosen, ...form.event_types]) {
      const isOn = chosen.includes(type);
      if (isOn === form.event_types.includes(type)) continue;
      if (isOn === storedTypes.includes(type) && !sent.has('event_types')) next.delete(type);
      else next.set(type, isOn);
    }
    setTicks(next);
  }

  function edit({ event_types, ...changes }: Partial<Form>): void {
    if (event_types) tick(event_types);
    setTyped((latest) => ({ ...latest, ...changes }));
  }

  /** Event types are merged. If both people have changed any other field, the first submit only says so. */
  function refuseToOverwrite(stored: Form, mine: Form, names: FieldName[]): void {
    const theirs = editedIn(stored, { ...known.current, event_types: stored.event_types });
    const differing = editedIn(mine, stored);
    const clashes = names.filter((name) => theirs.includes(name) && differing.includes(name));
    if (clashes.length === 0) return;
    known.current = stored;
    throw new ClashError(clashes);
  }

  async function save(key: string): Promise<Receiver | undefined> {
    // Someone who pastes a URL and presses Enter has had no time to read its warning.
    if (doubtIn(form, before) && doubtedUrl.current !== form.url) {
      doubtedUrl.current = form.url;
      throw faultIn('url', UNCONFIRMED);
    }
    const latest = receiver && (await api.receiver(receiver.id));
    const stored = formOf(latest);
    const mine = { ...form, event_types: withTicks(stored.event_types, ticks) };
    // Only edited fields are sent, so that other people's edits are kept and an unchanged URL is not checked again.
    const added = editedIn(mine, { ...before, event_types: stored.event_types }).filter(
      (name) => !sent.has(name),
    );
    refuseToOverwrite(stored, mine, added);

    const patch = patchOf(mine, [...sent, ...added]);
    for (const name of added) sent.add(name);
    try {
      if (latest) return await api.update(latest.id, patch, latest.version).then(() => undefined);
      // A chat service checks no signature, so its user has no need of the secret.
      return await (form.chat ? api.connect(patch, key) : showSecretOf(api.connect(patch, key)));
    } catch (error) {
      if (!mayHaveSucceeded(error as ApiError)) for (const name of added) sent.delete(name);
      throw error;
    }
  }

  return { before, form, edit, sent, save };
}
