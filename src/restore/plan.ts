/**
 * Turns the audit entries since a backup into steps to repeat, and a list of what only a person can do. It does no I/O.
 */
import type { Backup, StandingHold } from '../db/audit/restore-store.js';
import type { AuditAction, LoggedEntry } from '../domain/audit.js';

/** What was changed. `accountId` is empty for an event type, and `id` is empty for a change to the account itself. */
export interface Subject {
  accountId: string;
  id: string;
}

export type StepAction = Extract<
  AuditAction,
  | 'api_key.revoked'
  | 'links.ended'
  | 'receiver.disabled'
  | 'receiver.paused'
  | 'receiver.resumed'
  | 'run.erased'
  | 'event.erased'
  | 'account.erased'
  | 'event_type.deleted'
>;

export interface Step extends Subject {
  action: StepAction;
  /** The end of a pause. */
  until?: string;
}

export interface Plan {
  steps: Step[];
  holdsToPlace: Omit<StandingHold, 'reason'>[];
  holdsToLift: string[];
  /** The entries to put back in the audit log. An erasure removes its account's earlier entries. */
  entries: LoggedEntry[];
  left: {
    keys: Subject[];
    receivers: Subject[];
    types: Subject[];
    /** Receivers whose new settings are lost, and which are therefore paused. */
    changed: Subject[];
    takeovers: (Subject & { from: string })[];
    /** Receivers that had redeliveries. */
    redeliveries: Subject[];
    /** Accounts that were used again after their erasure. */
    reused: Subject[];
  };
}

const subjectOf = ({ account_id, id }: LoggedEntry): Subject => ({
  accountId: account_id ?? '',
  id: id ?? '',
});

const stepOf = (action: StepAction, entry: LoggedEntry): Step => ({ action, ...subjectOf(entry) });

/** For each subject, the last entry that has one of these actions. */
function lastOf(entries: LoggedEntry[], ...actions: AuditAction[]): LoggedEntry[] {
  const matching = entries.filter(({ action }) => actions.includes(action));
  return [...new Map(matching.map((entry) => [`${entry.account_id} ${entry.id}`, entry])).values()];
}

/** The subjects for which the first of these two actions happened last. */
const endingIn = (entries: LoggedEntry[], action: AuditAction, opposite: AuditAction): LoggedEntry[] =>
  lastOf(entries, action, opposite).filter((entry) => entry.action === action);

const CHANGES_SETTINGS: AuditAction[] = ['receiver.updated', 'receiver.secret_rotated', 'receiver.imported'];

export function planRestore(all: LoggedEntry[], backup: Pick<Backup, 'keys' | 'receivers'>, now: Date): Plan {
  const erasedAt = new Map(
    all.flatMap(({ action, account_id }, n) => (action === 'account.erased' ? [[account_id, n]] : [])),
  );
  const entries = all.filter(({ account_id }, n) => n >= (erasedAt.get(account_id) ?? 0));
  const repeat = (action: StepAction, from = entries): Step[] =>
    lastOf(from, action).map((entry) => stepOf(action, entry));

  const isInBackup = ({ account_id, id }: LoggedEntry): boolean =>
    backup.receivers.get(id ?? '') === account_id && !erasedAt.has(account_id);
  const disabled = new Set(lastOf(entries, 'receiver.disabled').map(({ id }) => id));
  const ofActive = entries.filter(({ receiver_id }) => receiver_id && !disabled.has(receiver_id));
  const ofKept = ofActive.filter(isInBackup);
  const changed = lastOf(ofKept, ...CHANGES_SETTINGS);
  const changedIds = new Set(changed.map(({ id }) => id));
  const pauseOrResume = (entry: LoggedEntry): Step =>
    entry.action === 'receiver.resumed' || (entry.until && new Date(entry.until) <= now)
      ? stepOf('receiver.resumed', entry)
      : { ...stepOf('receiver.paused', entry), until: entry.until };

  const recoveries = ofActive.filter(({ action }) => /^(receiver\.recovered|delivery\.)/.test(action));
  const takeovers = lastOf(
    recoveries.filter(({ id, receiver_id }) => id !== receiver_id),
    'receiver.recovered',
  );
  const usedAgain = entries.filter(
    ({ action, account_id }) => erasedAt.has(account_id) && !action.endsWith('.erased'),
  );
  const once = (subjects: Subject[]): Subject[] => [
    ...new Map(subjects.map((each) => [`${each.accountId} ${each.id}`, each])).values(),
  ];
  const receiverOf = (entry: LoggedEntry): Subject => subjectOf({ ...entry, id: entry.receiver_id ?? null });

  return {
    steps: [
      ...repeat('api_key.revoked').filter(({ id }) => backup.keys.has(id)),
      ...repeat('links.ended'),
      ...repeat('receiver.disabled', entries.filter(isInBackup)),
      // These are repeated even for an account that was erased later, because they also refuse a late report.
      ...repeat('run.erased', all),
      ...repeat('event.erased', all),
      ...repeat('account.erased'),
      ...repeat('event_type.deleted', endingIn(entries, 'event_type.deleted', 'event_type.declared')),
      ...changed.map((entry) => stepOf('receiver.paused', entry)),
      ...lastOf(ofKept, 'receiver.paused', 'receiver.resumed')
        .filter(({ id }) => !changedIds.has(id))
        .map(pauseOrResume),
    ],
    holdsToPlace: endingIn(entries, 'hold.placed', 'hold.lifted').map((entry) => ({
      id: subjectOf(entry).id,
      accountId: entry.account_id,
      host: entry.host ?? null,
    })),
    holdsToLift: lastOf(entries, 'hold.lifted').map((entry) => subjectOf(entry).id),
    entries,
    left: {
      keys: endingIn(entries, 'api_key.created', 'api_key.revoked')
        .map(subjectOf)
        .filter(({ id }) => !backup.keys.has(id)),
      receivers: lastOf(ofActive, 'receiver.created', 'receiver.imported')
        .filter((entry) => !isInBackup(entry))
        .map(subjectOf),
      types: endingIn(entries, 'event_type.declared', 'event_type.deleted').map(subjectOf),
      changed: changed.map(subjectOf),
      takeovers: takeovers.map((entry) => ({ ...receiverOf(entry), from: subjectOf(entry).id })),
      redeliveries: once(recoveries.map(receiverOf)),
      reused: once(usedAgain.map((entry) => ({ ...subjectOf(entry), id: '' }))),
    },
  };
}
