import { randomUUID } from 'node:crypto';
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import type { FastifyReply, FastifyRequest } from 'fastify';
import type { Logger } from '../../telemetry/logger.js';
import type { Metrics } from '../../telemetry/metrics.js';
import type { Tracing } from '../../telemetry/tracing.js';
import { isApiRoute } from './paths.js';
import { whenOver } from './reply-end.js';

export const REQUEST_ID_HEADER = 'X-Request-Id';

/** The status that is logged when the client disconnects before the reply. nginx uses the same number. */
const HUNG_UP = 499;

declare module 'fastify' {
  interface FastifyRequest {
    /** The `traceparent` of this request's span, when tracing is on. */
    traceparent?: string;
  }
}

/** Keeps a request id that a proxy has set, so that the proxy's log and ours show the same id. */
export function requestIdOf({ headers }: IncomingMessage): string {
  const given = headers[REQUEST_ID_HEADER.toLowerCase()];
  return typeof given === 'string' && /^[\w.:=-]{1,128}$/.test(given) ? given : randomUUID();
}

interface Exchange {
  id: string;
  response: ServerResponse;
  /** The status that was written directly to the socket, if Node rejected the request's body. */
  refusedWith?: number;
}

/** Records one log line, one measurement and one span per request. They name the route, never the path or query. */
export class RequestLog {
  /** Each connection's latest request. It is kept until the request has fully arrived and the reply has been sent. */
  private readonly latest = new WeakMap<Socket, Exchange>();

  constructor(
    private readonly log: Logger,
    private readonly metrics: Metrics,
    private readonly tracing: Tracing,
  ) {}

  watch(request: FastifyRequest, reply: FastifyReply): void {
    const { id, method, headers, routeOptions } = request;
    const [route = 'unknown', start] = [routeOptions.url, performance.now()];
    const parent = typeof headers.traceparent === 'string' ? headers.traceparent : null;
    const span = isApiRoute(route) ? this.tracing.begin(`${method} ${route}`, 'server', parent) : undefined;
    request.traceparent = span?.traceparent;
    reply.header(REQUEST_ID_HEADER, id);
    const { socket } = request.raw;
    const exchange: Exchange = { id, response: reply.raw };
    this.latest.set(socket, exchange);

    whenOver(reply, () => {
      if (request.raw.complete && this.latest.get(socket) === exchange) this.latest.delete(socket);
      const status = exchange.refusedWith ?? (reply.raw.headersSent ? reply.statusCode : HUNG_UP);
      const ms = performance.now() - start;
      const fields = { request_id: id, account_id: request.caller?.accountId };
      this.metrics.httpSeconds.observe({ method, route, status }, ms / 1000);
      this.log.info({ ...fields, method, route, status, duration_ms: Math.round(ms) }, 'request');
      span?.end(
        {
          ...fields,
          'http.request.method': method,
          'http.route': route,
          'http.response.status_code': status,
        },
        status >= 500,
      );
    });
  }

  /** Whether a reply is being sent on the connection, or was already sent for a request that is still arriving. */
  isAnswered(socket: Socket): boolean {
    const response = this.latest.get(socket)?.response;
    return (
      response !== undefined && response.headersSent && !(response.req.complete && response.writableFinished)
    );
  }

  /** Logs that Node rejected the request arriving on this connection, and returns the request's id. */
  refused(socket: Socket, status: number): string {
    const exchange = this.latest.get(socket);
    if (exchange && !exchange.response.req.complete) {
      exchange.refusedWith = status;
      return exchange.id;
    }
    const id = randomUUID();
    this.log.info({ request_id: id, status }, 'request');
    return id;
  }
}
