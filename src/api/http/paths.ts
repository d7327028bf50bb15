/** How a request's path is read, beyond what the router does. */
import type { IncomingMessage } from 'node:http';
import type { FastifyInstance } from 'fastify';
import { Problem } from '../../domain/problem.js';

/** Whether a route's pattern is of the API, as opposed to the probes, the docs and the settings page. */
export const isApiRoute = (route: string | undefined): boolean => route?.startsWith('/v1/') ?? false;

/**
 * A base URL that ends in a slash doubles the first one. Later ones are not merged: there the gap is an empty id, and
 * closing it would name another resource.
 */
export function withOneLeadingSlash({ url = '/' }: IncomingMessage): string {
  return url.replace(/^\/{2,}/, '/');
}

/**
 * A client turns `DELETE /parent/children/..` into `DELETE /parent/` before it sends it. So a route that has another
 * DELETE route below it takes no trailing slash, or a bad id of a child would delete the parent.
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

/** Answers 405 with `Allow` where the path has a route, but not for this method. */
export function refuseWrongMethods(fastify: FastifyInstance): void {
  function takes(method: string, url: string): boolean {
    // Fastify's types leave out the null for no match.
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
