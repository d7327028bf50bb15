import type { Socket } from 'node:net';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { Problem } from '../../domain/problem.js';
import type { Authenticator } from '../auth/authenticator.js';
import { enforceAccess } from './access.js';
import { PROBLEM_JSON, sendProblem } from './problem-filter.js';

const CUSTOMER_BODY_BYTES = 64 * 1024;
const PLATFORM_BODY_BYTES = 16 * 1024 * 1024;
const REQUEST_TIMEOUT_MS = 60_000;

const utf8 = new TextDecoder('utf-8', { fatal: true });

/** An empty body counts as none: many clients send the JSON content type with every request. */
function parseJson(
  _: FastifyRequest,
  bytes: Buffer,
  done: (error: Error | null, body?: unknown) => void,
): void {
  let body: unknown;
  try {
    body = bytes.length === 0 ? undefined : JSON.parse(utf8.decode(bytes));
  } catch {
    done(
      new Problem('invalid_json', 'Send well-formed JSON in UTF-8. Check the quotes, commas and encoding.'),
    );
    return;
  }
  done(null, body);
}

/** For what Node's parser refuses before there is a request to reply to. */
function refuseConnection(_: Error, socket: Socket): void {
  const body = JSON.stringify(
    new Problem('bad_request', 'Send well-formed HTTP, with at most 16 KiB of headers.'),
  );
  const head = `HTTP/1.1 400 Bad Request\r\nContent-Type: ${PROBLEM_JSON}\r\nContent-Length: ${body.length}`;
  if (socket.writable) socket.write(`${head}\r\nConnection: close\r\n\r\n${body}`);
  socket.destroy();
}

/** Fastify, with all that happens before a handler: access, the size limits and JSON. */
export function createAdapter(authenticator: Authenticator): FastifyAdapter {
  const adapter = new FastifyAdapter({
    bodyLimit: CUSTOMER_BODY_BYTES,
    requestTimeout: REQUEST_TIMEOUT_MS,
    return503OnClosing: false,
    // Long enough that an over-long id reaches its route, and is refused there by name.
    routerOptions: { maxParamLength: 16_384, ignoreTrailingSlash: true },
    clientErrorHandler: refuseConnection,
    frameworkErrors: (_error: Error, _request: FastifyRequest, reply: FastifyReply) =>
      sendProblem(reply, new Problem('bad_request', 'Correct the percent-encoding in the path.')),
  });
  const fastify = adapter.getInstance<FastifyInstance>();

  fastify.removeAllContentTypeParsers();
  fastify.addContentTypeParser('application/json', { parseAs: 'buffer' }, parseJson);

  enforceAccess(fastify, authenticator);
  fastify.addHook('onRoute', (route) => {
    if (route.config?.access === 'platform') route.bodyLimit = PLATFORM_BODY_BYTES;
  });

  return adapter;
}
