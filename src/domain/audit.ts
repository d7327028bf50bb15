export const AUDIT_ACTIONS = [
  'receiver.created',
  'receiver.imported',
  'receiver.updated',
  'receiver.secret_rotated',
  'receiver.paused',
  'receiver.resumed',
  'receiver.recovered',
  'receiver.disabled',
] as const;
export type AuditAction = (typeof AUDIT_ACTIONS)[number];

export const ACTOR_TYPES = ['api_key', 'link', 'platform', 'service'] as const;

/** Who did something. Only a key and a link have an id. */
export interface Actor {
  type: (typeof ACTOR_TYPES)[number];
  id: string | null;
  /** Whom a link was made for. */
  name?: string | null;
}

export const PLATFORM: Actor = { type: 'platform', id: null };
export const SERVICE: Actor = { type: 'service', id: null };

/** A link is known by the start of its token's hash. */
export const linkIdOf = (tokenHash: Buffer): string => tokenHash.toString('hex', 0, 8);
