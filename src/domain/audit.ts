/** The record of who changed what. Each change is one entry, which is stored and also logged. */

/** The actions that an account may see in its own audit log. */
export const ACCOUNT_ACTIONS = [
  'receiver.created',
  'receiver.imported',
  'receiver.updated',
  'receiver.secret_rotated',
  'receiver.paused',
  'receiver.resumed',
  'receiver.recovered',
  'receiver.disabled',
  'delivery.redelivered',
  'hold.placed',
  'hold.lifted',
] as const;

export const AUDIT_ACTIONS = [
  ...ACCOUNT_ACTIONS,
  'api_key.created',
  'api_key.revoked',
  'link.created',
  'links.ended',
  'event_type.declared',
  'event_type.deleted',
  'run.erased',
  'event.erased',
  'account.erased',
] as const;
export type AuditAction = (typeof AUDIT_ACTIONS)[number];

export const ACTOR_TYPES = ['api_key', 'link', 'platform', 'service'] as const;

/** Who did something. */
export interface Actor {
  type: (typeof ACTOR_TYPES)[number];
  /** The id of an API key or a link, or the start of the hash of the platform token. */
  id: string | null;
  /** The person whom a link was made for, or who used the platform token. */
  name?: string | null;
}

/** The platform, on the command line. */
export const PLATFORM: Actor = { type: 'platform', id: null };
export const SERVICE: Actor = { type: 'service', id: null };
/**
 * The actor of a change that a restore repeats. No new entry is written, because the restore puts the original back.
 */
export const REPLAY: Actor = { type: 'service', id: null };

export interface Change {
  action: AuditAction;
  accountId: string | null;
  /** The id or name of what was changed. Null for a change to the account itself. */
  subjectId: string | null;
  receiverId?: string;
  /** The API names of the fields that changed. Their values are never recorded. */
  fields?: string[];
  /** The end of a pause. */
  until?: Date | null;
  /** `host` and `reason` describe a hold. The reason is free text, so it is not logged. */
  host?: string | null;
  reason?: string;
}

export function receiverChange(
  action: AuditAction,
  { id, accountId }: { id: string; accountId: string },
  fields: string[] = [],
): Change {
  return { action, accountId, subjectId: id, receiverId: id, fields };
}

/** An entry as it is logged. It holds no secret, URL or report. */
export interface LoggedEntry {
  /** The entry's own id. */
  entry: string;
  at: string;
  action: AuditAction;
  account_id: string | null;
  /** The id of what was changed. */
  id: string | null;
  receiver_id?: string;
  /** Only the platform's staff are named, because the log remains after an account is erased. */
  actor: Actor;
  fields: string[];
  until?: string;
  host?: string;
}

/** Entries are numbered from 1, with no gaps. A restore begins a new and higher generation. */
export interface LogPosition {
  generation: number;
  number: number;
}

/** A line without an entry gives only the latest number, and the last number of the previous generation. */
export type AuditLine = { installation: string } & LogPosition & (LoggedEntry | { follows?: LogPosition });

/** A link's id is the start of its token's hash. */
export const linkIdOf = (tokenHash: Buffer): string => tokenHash.toString('hex', 0, 8);
