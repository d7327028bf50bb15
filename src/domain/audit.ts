/** The record of who changed what. Each change is one entry, which is stored and also logged. */

/** What an account may read of its own entries. */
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
  /** A key's or a link's id, or the start of the hash of the platform's token. */
  id: string | null;
  /** Whom a link was made for, or who used the platform's token. */
  name?: string | null;
}

/** The platform, on the command line. */
export const PLATFORM: Actor = { type: 'platform', id: null };
export const SERVICE: Actor = { type: 'service', id: null };
/** A restore that repeats a change. That makes no new entry, since the restore puts the original one back. */
export const REPLAY: Actor = { type: 'service', id: null };

export interface Change {
  action: AuditAction;
  accountId: string | null;
  /** The id or name of what was changed. An account's own changes have none. */
  subjectId: string | null;
  receiverId?: string;
  /** What changed, by its names on the wire. Never values. */
  fields?: string[];
  /** The end of a pause. */
  until?: Date | null;
  /** These two are a hold's. The reason is free text, and is not logged. */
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
  /** The subject's. */
  id: string | null;
  receiver_id?: string;
  /** Only the platform's staff are named, since the log outlives an account's erasure. */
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

/** A line that has no entry gives the latest number, and how far the generation before had come. */
export type AuditLine = { installation: string } & LogPosition & (LoggedEntry | { follows?: LogPosition });

/** A link is known by the start of its token's hash. */
export const linkIdOf = (tokenHash: Buffer): string => tokenHash.toString('hex', 0, 8);
