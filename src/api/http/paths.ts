/** Rules for request paths, in addition to the router's own. */
import type { IncomingMessage } from 'node:http';
import type { FastifyInstance } from 'fastify';
import { Problem } from '../../domain/problem.js';

/** Whether a route belongs to the API. Health probes, the docs and the settings page do not. */
export const isApiRoute = (route: string | undefined): boolean => route?.startsWith('/v1/') ?? false;

/**
 * Merges leading slashes, which a client sends when its base URL ends in a slash. A double slash later in the path is
 * kept: it means an empty id, and removing it would name a different resource.
 */
export function withOneLeadingSlash({ url = '/' }: IncomingMessage): string {
  return url.replace(/^\/{2,}/, '/');
}

/**
 * Refuses a trailing slash on a DELETE route that has another DELETE route below it. Clients normalize `DELETE
 * /parent/children/..` to `DELETE /parent/`, so a bad child id could otherwise delete the parent.
 */
export function protectParents(fastify: FastifyInstance): void {
  const deletable: string[] = [];
  const shapeOf = (route: string): string => route.replace(/:\w+/g, ':');
  const isParent = (route: string): boolean =>
    deletable.some((other) => other.startsWith(`${shapeOf(route)}/`));

  fastify.addHook('onRoute', ({ method, url }) => {
    if ([method].flat().includes('DELETE')) deletable.push(shapeOf(url));
  });
  fastify.addHook('onRequest', (request, _reply, done) => {
    const hasSlash = request.method === 'DELETE' && /^[^?#]*\/([?#]|$)/.test(request.url);
    if (hasSlash && !request.is404 && isParent(request.routeOptions.url ?? '')) {
      throw new Problem(
        'not_found',
        'Nothing was deleted, since the path ends in a slash. Check that no id in it was empty or "..", or remove the slash.',
      );
    }
    done();
  });
}

/** Returns 405 with an `Allow` header when the path exists but does not support the method. */
export function refuseWrongMethods(fastify: FastifyInstance): void {
  function takes(method: string, url: string): boolean {
    // `findRoute` returns null when nothing matches, although Fastify's types do not say so.
    const route = fastify.findRoute({ method, url }) as { params: object } | null;
    // The router matches an empty id, which Nest then treats as no route.
    return route !== null && !Object.values(route.params).includes('');
  }

  fastify.addHook('onRequest', (request, reply, done) => {
    const methods = request.is404
      ? fastify.supportedMethods.filter((method) => takes(method, request.url))
      : [];
    if (methods.length > 0) {
      const allowed = methods.sort().join(', ');
      reply.header('Allow', allowed);
      throw new Problem(
        'method_not_allowed',
        `This path does not take ${request.method}. Use one of: ${allowed}.`,
      );
    }
    done();
  });
}
