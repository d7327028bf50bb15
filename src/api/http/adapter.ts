import { EventEmitter } from 'node:events';
import type { Socket } from 'node:net';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { Problem } from '../../domain/problem.js';
import type { Authenticator } from '../auth/authenticator.js';
import { enforceAccess } from './access.js';
import { readJsonBodies } from './json-body.js';
import type { MemoryBudget } from './memory-budget.js';
import { protectParents, refuseWrongMethods, withOneLeadingSlash } from './paths.js';
import { PROBLEM_JSON, sendProblem } from './problem-filter.js';
import { REQUEST_ID_HEADER, requestIdOf, type RequestLog } from './request-log.js';
import { refuseUnknownInput } from './unknown-input.js';

const CUSTOMER_BODY_BYTES = 64 * 1024;
const PLATFORM_BODY_BYTES = 16 * 1024 * 1024;
const REQUEST_TIMEOUT_MS = 60_000;

/** For what Node's parser refuses before there is a request to reply to. */
function refuseConnection(socket: Socket, requests: RequestLog): void {
  if (socket.writable) {
    const body = JSON.stringify(
      new Problem('bad_request', 'Send well-formed HTTP, with at most 16 KiB of headers.'),
    );
    const head = [
      'HTTP/1.1 400 Bad Request',
      `Content-Type: ${PROBLEM_JSON}`,
      `Content-Length: ${body.length}`,
      `${REQUEST_ID_HEADER}: ${requests.unreadable()}`,
      'Connection: close',
    ];
    socket.write(`${head.join('\r\n')}\r\n\r\n${body}`);
  }
  socket.destroy();
}

/** Fastify does so itself except for bytes. Windows PowerShell 5.1 takes a reply with no charset for Latin-1. */
function nameCharset(fastify: FastifyInstance): void {
  fastify.addHook('onSend', (_request, reply, _payload, done) => {
    if (reply.getHeader('content-type') === 'application/json') reply.type('application/json; charset=utf-8');
    done();
  });
}

/** Closing the server ends the connections that are idle. One that is busy would be kept alive after its reply. */
function hangUpWhenClosing(fastify: FastifyInstance): void {
  let isClosing = false;
  fastify.addHook('preClose', (done) => {
    isClosing = true;
    fastify.server.keepAliveTimeout = 1;
    done();
  });
  fastify.addHook('onSend', (_request, reply, _payload, done) => {
    if (isClosing) reply.header('Connection', 'close');
    done();
  });
}

/** Fastify, with all that happens around a handler: the log, access, paths, the size limits and JSON. */
export function createAdapter(
  authenticator: Authenticator,
  requests: RequestLog,
  budget: MemoryBudget,
): FastifyAdapter {
  const adapter = new FastifyAdapter({
    bodyLimit: CUSTOMER_BODY_BYTES,
    requestTimeout: REQUEST_TIMEOUT_MS,
    return503OnClosing: false,
    genReqId: requestIdOf,
    rewriteUrl: withOneLeadingSlash,
    // Long enough that an over-long id reaches its route, and is refused there by name.
    routerOptions: { maxParamLength: 16_384, ignoreTrailingSlash: true },
    clientErrorHandler: (_: Error, socket: Socket) => refuseConnection(socket, requests),
    frameworkErrors: (_: Error, request: FastifyRequest, reply: FastifyReply) => {
      requests.watch(request, reply);
      sendProblem(reply, new Problem('bad_request', 'Correct the percent-encoding in the path.'));
    },
  });
  const fastify = adapter.getInstance<FastifyInstance>();

  // An injected tracing agent wraps every server's `emit`, and would put paths and queries in its spans.
  fastify.server.emit = EventEmitter.prototype.emit.bind(fastify.server);
  fastify.decorateRequest('traceparent');
  fastify.addHook('onRequest', (request, reply, done) => {
    requests.watch(request, reply);
    done();
  });
  enforceAccess(fastify, authenticator);
  refuseWrongMethods(fastify);
  protectParents(fastify);
  readJsonBodies(fastify, budget);
  refuseUnknownInput(fastify);
  nameCharset(fastify);
  hangUpWhenClosing(fastify);
  fastify.addHook('onRoute', (route) => {
    if (route.config?.access === 'platform') route.bodyLimit = PLATFORM_BODY_BYTES;
  });

  return adapter;
}
