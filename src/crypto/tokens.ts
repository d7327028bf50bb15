import { createHash, randomBytes, timingSafeEqual } from 'node:crypto';

export const API_KEY_PREFIX = 'olesa_key_';
export const PORTAL_TOKEN_PREFIX = 'olesa_link_';
export const READ_ONLY_TOKEN_PREFIX = 'olesa_view_';

export function newToken(prefix: string): string {
  return prefix + randomBytes(32).toString('base64url');
}

/** A token has 256 random bits, so a fast unsalted hash is safe. It also lets us look a token up by its hash. */
export function hashToken(token: string): Buffer {
  return createHash('sha256').update(token).digest();
}

/** Compares in constant time. */
export function isOneOf(token: string, known: readonly string[]): boolean {
  const hash = hashToken(token);
  return known.some((candidate) => timingSafeEqual(hash, hashToken(candidate)));
}
