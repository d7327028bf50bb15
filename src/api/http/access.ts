import type { FastifyInstance } from 'fastify';
import type { Access, Authenticator, Caller } from '../auth/authenticator.js';

declare module 'fastify' {
  interface FastifyContextConfig {
    access?: Access;
  }
  interface FastifyRequest {
    caller?: Caller;
  }
}

const PUBLIC_SCOPE = 'isPublicScope';

/** Checks each request against its route's access level. Registering any route without an access level throws. */
export function enforceAccess(fastify: FastifyInstance, authenticator: Authenticator): void {
  fastify.addHook('onRoute', function (route) {
    if (this.hasDecorator(PUBLIC_SCOPE)) route.config = { access: 'public', ...route.config };
    if (!route.config?.access) throw new Error(`${route.url} does not declare its access`);
  });

  fastify.decorateRequest('caller');
  fastify.addHook('onRequest', async (request, reply) => {
    if (request.is404) return;
    const { access } = request.routeOptions.config;
    if (!access) throw new Error('A route was mounted before access was enforced');
    if (access !== 'public') reply.header('Cache-Control', 'no-store');
    request.caller = await authenticator.admit(access, request);
  });
}

/** Makes every route that `mount` adds public. Use this for libraries whose routes cannot be given options. */
export function mountPublic(fastify: FastifyInstance, mount: (scope: FastifyInstance) => void): void {
  void fastify.register((scope, _options, done) => {
    mount(scope.decorate(PUBLIC_SCOPE, true));
    done();
  });
}
