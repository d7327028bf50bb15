import { createHash } from 'node:crypto';
import { type CallHandler, type ExecutionContext, Injectable, type NestInterceptor } from '@nestjs/common';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { from, lastValueFrom, type Observable } from 'rxjs';
import { stringify } from 'safe-stable-stringify';
import { Keyring } from '../../crypto/keyring.js';
import {
  ReservationLostError,
  type Earlier,
  ReplyStore,
  type StoredReply,
} from '../../db/accounts/reply-store.js';
import { accountId as accountIdSchema, uuid } from '../../domain/fields.js';
import { invalid, Problem } from '../../domain/problem.js';
import { tokenIn } from '../auth/authenticator.js';

export const IDEMPOTENCY_HEADER = 'Idempotency-Key';

/** Whether a route's change is committed `with` its stored reply, or is safe to repeat and has it stored `after`. */
export type Idempotency = 'with' | 'after';

declare module 'fastify' {
  interface FastifyContextConfig {
    idempotency?: Idempotency;
  }
}

/** Sealed together, since a request may hold a password that its hash would let one guess. */
interface Exchange {
  request: string;
  status: number;
  reply: unknown;
}

const hashOf = (...parts: unknown[]): string => createHash('sha256').update(stringify(parts)).digest('hex');

/** The header's draft standard writes a key as a quoted string. */
const unquoted = (key: string): string => /^"(.+)"$/.exec(key)?.[1]?.replace(/\\(["\\])/g, '$1') ?? key;

/** The ids by which a request and its reply can name receivers. One of another thing matches none. */
function idsIn(params: { id?: unknown }, reply: { id?: unknown; results?: { id?: unknown }[] }): string[] {
  return [params, reply, ...(reply.results ?? [])].flatMap(({ id }) => uuid.safeParse(id).data ?? []);
}

const ENDINGS = {
  receiver_disabled: 'A receiver in it was disabled',
  account_erased: 'Its account was erased',
};

/**
 * Claims the key before any work begins, and answers a repeat of a request that succeeded with its first reply.
 * A refusal changes nothing, and frees the key. A key belongs to the account, or on the platform's own routes to the
 * platform, so any credential that the route admits gets the reply. A read-only link is admitted to no such route.
 */
@Injectable()
export class IdempotencyInterceptor implements NestInterceptor {
  constructor(
    private readonly replies: ReplyStore,
    private readonly keyring: Keyring,
  ) {}

  intercept(context: ExecutionContext, next: CallHandler<object>): Observable<unknown> {
    const request = context.switchToHttp().getRequest<FastifyRequest>();
    const header = request.headers[IDEMPOTENCY_HEADER.toLowerCase()];
    if (!header) return next.handle();
    const given = unquoted(String(header));
    if (!/^[ -~]{1,255}$/.test(given)) {
      throw invalid({
        field: IDEMPOTENCY_HEADER,
        message: 'Give at most 255 ASCII characters, such as a UUID.',
      });
    }
    return from(this.once(context.switchToHttp().getResponse(), given, () => lastValueFrom(next.handle())));
  }

  private async once(response: FastifyReply, given: string, handle: () => Promise<object>): Promise<unknown> {
    const { caller, headers, body, routeOptions } = response.request;
    const params = response.request.params as { id?: string; account_id?: string };
    const key = hashOf(caller?.accountId ?? null, given);
    const request = hashOf(routeOptions.url, params, body ?? {});
    const stored = (reply: object): StoredReply => {
      const exchange: Exchange = { request, status: response.statusCode, reply };
      return {
        sealedReply: this.keyring.seal(JSON.stringify(exchange), key),
        receiverIds: idsIn(params, reply),
      };
    };

    const replay = (earlier: Earlier, storedUnder: string): unknown => {
      const { status, reply } = this.open(earlier, storedUnder, request);
      response.status(status);
      return reply;
    };

    // 0.3.0 stored its replies under a hash that included the token.
    const oldKey = hashOf(tokenIn(headers), caller?.accountId, given);
    const oldReply = await this.replies.find(oldKey);
    if (oldReply) return replay(oldReply, oldKey);

    const named = params.account_id ?? (body as { account_id?: unknown } | undefined)?.account_id;
    const accountId = caller?.accountId ?? accountIdSchema.safeParse(named).data ?? null;
    const claim = await this.replies.claim(key, accountId);
    if (!('claim' in claim)) return replay(claim, key);
    try {
      return await this.replies[routeOptions.config.idempotency === 'with' ? 'storeWith' : 'storeAfter'](
        claim,
        handle,
        stored,
      );
    } catch (error) {
      if (error instanceof ReservationLostError) return this.once(response, given, handle);
      throw error;
    }
  }

  private open(earlier: Earlier, key: string, request: string): Exchange {
    if ('endedAs' in earlier) {
      const why = ENDINGS[earlier.endedAs];
      throw new Problem(earlier.endedAs, `The reply under this ${IDEMPOTENCY_HEADER} is gone. ${why}.`);
    }
    const exchange = JSON.parse(this.keyring.open(earlier.sealedReply, key)) as Exchange;
    if (exchange.request === request) return exchange;
    throw new Problem(
      'idempotency_key_reused',
      `This ${IDEMPOTENCY_HEADER} was used for another request in the last hour. Use a new one for each request.`,
    );
  }
}
