import type { FastifyInstance } from 'fastify';
import type { AuditLogger } from '../../db/audit/audit-logger.js';

declare module 'fastify' {
  interface FastifyContextConfig {
    /** Set on a route that adds events, which are not changes and make no entry. */
    addsEvents?: boolean;
  }
}

/**
 * A change is in the log before its caller hears of it, so a restore knows of every change that was acknowledged. If that
 * fails, the change stands all the same, and any process logs it later.
 */
export function logChangesBeforeReplying(fastify: FastifyInstance, logger: AuditLogger): void {
  fastify.addHook('onSend', (request, reply, _payload, done) => {
    const { access, addsEvents } = request.routeOptions.config;
    // The erasure of a run may be recorded and still get 404.
    const mayHaveChanged = reply.statusCode < 400 || (reply.statusCode === 404 && access === 'platform');
    if (['GET', 'HEAD'].includes(request.method) || addsEvents || !mayHaveChanged) done();
    else
      void logger
        .logEntries()
        .catch(() => undefined)
        .then(() => done());
  });
}
