import type { IncomingHttpHeaders } from 'node:http';
import { unescape } from 'node:querystring';
import { hashToken } from '../../crypto/tokens.js';
import type { Actor } from '../../domain/audit.js';
import { printable } from '../../domain/fields.js';
import { invalid } from '../../domain/problem.js';

export const ACTOR_NAME_HEADER = 'X-Olesa-Actor-Name';

const actorName = printable(0, 100);

/** Each person can have a token of their own, and is then known by it. The name is the caller's word. */
export function platformActorOf(token: string, headers: IncomingHttpHeaders): Actor {
  // Node reads a header as Latin-1, and curl sends a name that is not percent-encoded as UTF-8.
  const given = Buffer.from(String(headers[ACTOR_NAME_HEADER.toLowerCase()] ?? ''), 'latin1').toString();
  const { data: name, error } = actorName.safeParse(unescape(given).trim());
  if (error)
    throw invalid({
      field: ACTOR_NAME_HEADER,
      message: 'Give at most 100 printable characters, percent-encoded.',
    });
  return { type: 'platform', id: hashToken(token).toString('hex', 0, 4), name: name || null };
}
