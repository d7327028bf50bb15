import type { IncomingHttpHeaders } from 'node:http';
import { hashToken, isOneOf, PORTAL_TOKEN_PREFIX, READ_ONLY_TOKEN_PREFIX } from '../../crypto/tokens.js';
import type { ApiKeyStore } from '../../db/accounts/api-key-store.js';
import type { PortalSessionStore } from '../../db/accounts/portal-session-store.js';
import { type Actor, linkIdOf } from '../../domain/audit.js';
import { anyAccountId } from '../../domain/fields.js';
import { invalidInput, Problem } from '../../domain/problem.js';
import { platformActorOf } from './platform-actor.js';
import { RateLimit } from './rate-limit.js';

/** Who may use a route. The platform's token may use every route, but must name the account on an `account` route. */
export type Access = 'public' | 'account' | 'operator' | 'platform';

export interface Tokens {
  platform: string[];
  operator: string[];
}

/** Who calls an `account` route, and for which account. */
export interface Caller {
  accountId: string;
  actor: Actor;
  /** `expiresAt` and `isReadOnly` are set only when the caller uses a link to the settings page. */
  expiresAt?: Date;
  isReadOnly?: boolean;
}

export const ACCOUNT_HEADER = 'X-Olesa-Account-Id';
const REQUIRED_SCOPE = 'agents';
const REQUESTS_A_MINUTE = 1_200;

export function tokenIn(headers: IncomingHttpHeaders): string | undefined {
  return /^Bearer +(\S+)$/i.exec(headers.authorization ?? '')?.[1];
}

/** Identifies the caller. This runs before the body is read, so a refused caller cannot make us parse a body. */
export class Authenticator {
  private readonly requests = new RateLimit(REQUESTS_A_MINUTE, 'requests');

  constructor(
    private readonly tokens: Tokens,
    private readonly apiKeys: ApiKeyStore,
    private readonly portalSessions: PortalSessionStore,
  ) {}

  /** Throws a `Problem` if access is denied. Returns the caller on an `account` route. */
  async admit(
    access: Access,
    { method, headers }: { method: string; headers: IncomingHttpHeaders },
  ): Promise<Caller | undefined> {
    if (access === 'public') return undefined;
    const token = tokenIn(headers);
    if (!token) throw new Problem('unauthorized', 'Send the header "Authorization: Bearer <key>".');

    const isPlatform = this.isPlatform(headers);
    if (!isPlatform && isOneOf(token, this.tokens.operator)) {
      if (access === 'operator') return undefined;
      throw new Problem(
        'forbidden',
        'The operator token opens only the look-ups, the status and the metrics.',
      );
    }
    if (access !== 'account') {
      if (isPlatform) return undefined;
      throw new Problem('unauthorized', 'This route needs the platform token. API keys do not open it.');
    }

    const caller: Caller = isPlatform
      ? { accountId: accountNamedIn(headers), actor: platformActorOf(token, headers) }
      : await this.holderOf(token);
    await this.requests.consume(caller.accountId);
    if (caller.isReadOnly && !['GET', 'HEAD'].includes(method)) {
      throw new Problem('forbidden', 'This link is read-only. Ask for one that allows changes.');
    }
    return caller;
  }

  isPlatform(headers: IncomingHttpHeaders): boolean {
    return isOneOf(tokenIn(headers) ?? '', this.tokens.platform);
  }

  private holderOf(token: string): Promise<Caller> {
    const isLink = [PORTAL_TOKEN_PREFIX, READ_ONLY_TOKEN_PREFIX].some((prefix) => token.startsWith(prefix));
    return isLink ? this.holderOfLink(token) : this.holderOfKey(token);
  }

  private async holderOfLink(token: string): Promise<Caller> {
    const hash = hashToken(token);
    const session = await this.portalSessions.find(hash);
    if (!session)
      throw new Problem('unauthorized', 'This link has expired, or was ended. Open the settings page again.');
    return {
      accountId: session.accountId,
      expiresAt: session.expiresAt,
      actor: { type: 'link', id: linkIdOf(hash), name: session.actorName },
      isReadOnly: token.startsWith(READ_ONLY_TOKEN_PREFIX),
    };
  }

  private async holderOfKey(token: string): Promise<Caller> {
    const key = await this.apiKeys.findUsable(hashToken(token));
    if (!key) throw new Problem('unauthorized', 'This API key is unknown or revoked. Use a current one.');
    if (!key.scopes.includes(REQUIRED_SCOPE)) {
      throw new Problem('forbidden', `Use an API key that has the "${REQUIRED_SCOPE}" scope.`);
    }
    return { accountId: key.accountId, actor: { type: 'api_key', id: key.id } };
  }
}

function accountNamedIn(headers: IncomingHttpHeaders): string {
  const header = headers[ACCOUNT_HEADER.toLowerCase()];
  if (!header) throw new Problem('account_required', `With the platform token, also send ${ACCOUNT_HEADER}.`);
  const { data, error } = anyAccountId.safeParse(header);
  if (error) throw invalidInput(error.issues.map(({ message }) => ({ message, path: [ACCOUNT_HEADER] })));
  return data;
}
