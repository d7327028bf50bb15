import { createHash } from 'node:crypto';
import { type CallHandler, type ExecutionContext, Injectable, type NestInterceptor } from '@nestjs/common';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { from, lastValueFrom, type Observable } from 'rxjs';
import { stringify } from 'safe-stable-stringify';
import { Keyring } from '../../crypto/keyring.js';
import { ReplyStore, type StoredReply } from '../../db/reply-store.js';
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

/** Answers a repeat of a request that succeeded with its first reply. A refusal changes nothing, and is not kept. */
@Injectable()
export class IdempotencyInterceptor implements NestInterceptor {
  constructor(
    private readonly replies: ReplyStore,
    private readonly keyring: Keyring,
  ) {}

  intercept(context: ExecutionContext, next: CallHandler): Observable<unknown> {
    const request = context.switchToHttp().getRequest<FastifyRequest>();
    const given = request.headers[IDEMPOTENCY_HEADER.toLowerCase()];
    if (!given) return next.handle();
    if (!/^[ -~]{1,255}$/.test(String(given))) {
      throw invalid({
        field: IDEMPOTENCY_HEADER,
        message: 'Give at most 255 ASCII characters, such as a UUID.',
      });
    }
    return from(this.once(context.switchToHttp().getResponse(), given, () => lastValueFrom(next.handle())));
  }

  private async once(
    response: FastifyReply,
    given: unknown,
    handle: () => Promise<unknown>,
  ): Promise<unknown> {
    const { caller, headers, params, body, routeOptions } = response.request;
    const key = hashOf(tokenIn(headers), caller?.accountId, given);
    const asked = hashOf(routeOptions.url, params, body ?? {});
    const accountId = caller?.accountId ?? (params as { account_id?: string }).account_id ?? null;
    const stored = (reply: unknown): StoredReply => {
      const exchange: Exchange = { request: asked, status: response.statusCode, reply };
      return { key, accountId, sealedReply: this.keyring.seal(JSON.stringify(exchange), key) };
    };

    const replay = ({ status, reply }: Exchange): unknown => {
      response.status(status);
      return reply;
    };

    const first = await this.first(key, asked);
    if (first) return replay(first);
    try {
      return await this.replies[routeOptions.config.idempotency === 'with' ? 'storeWith' : 'storeAfter'](
        handle,
        stored,
      );
    } catch (error) {
      // A twin that was sent at the same time may have got there first.
      const twin = await this.first(key, asked);
      if (!twin) throw error;
      return replay(twin);
    }
  }

  private async first(key: string, asked: string): Promise<Exchange | undefined> {
    const sealed = await this.replies.find(key);
    if (!sealed) return undefined;
    const exchange = JSON.parse(this.keyring.open(sealed, key)) as Exchange;
    if (exchange.request === asked) return exchange;
    throw new Problem(
      'idempotency_key_reused',
      `This ${IDEMPOTENCY_HEADER} was used for another request in the last hour. Use a new one for each request.`,
    );
  }
}
