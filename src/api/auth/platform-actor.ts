import type { IncomingHttpHeaders } from 'node:http';
import { unescape } from 'node:querystring';
import { hashToken } from '../../crypto/tokens.js';
import type { Actor } from '../../domain/audit.js';
import { printable } from '../../domain/fields.js';
import { invalid } from '../../domain/problem.js';

export const ACTOR_NAME_HEADER = 'X-Olesa-Actor-Name';

const actorName = printable(0, 100);

/**
 * Identifies a platform caller by token, so each person can have their own. The name comes from a header and is not
 * verified.
 */
export function platformActorOf(token: string, headers: IncomingHttpHeaders): Actor {
  // Node decodes headers as Latin-1, but curl sends UTF-8 when the name is not percent-encoded.
  const given = Buffer.from(String(headers[ACTOR_NAME_HEADER.toLowerCase()] ?? ''), 'latin1').toString();
  const { data: name, error } = actorName.safeParse(unescape(given).trim());
  if (error)
    throw invalid({
      field: ACTOR_NAME_HEADER,
      message: 'Give at most 100 printable characters, percent-encoded.',
    });
  return { type: 'platform', id: hashToken(token).toString('hex', 0, 4), name: name || null };
}
