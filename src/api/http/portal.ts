import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { fastifyStatic } from '@fastify/static';
import type { FastifyInstance } from 'fastify';
import { mountPublic } from './access.js';

const BUILT = new URL('../../../dist/portal/', import.meta.url);

/** Serves the settings page. It names its assets and the API by relative paths, so a proxy may add a prefix. */
export function servePortal(fastify: FastifyInstance, frameAncestors: string[]): void {
  const page = readFileSync(new URL('index.html', BUILT));
  const headers = {
    'Content-Type': 'text/html; charset=utf-8',
    'Content-Security-Policy': [
      "default-src 'none'",
      ...['script', 'style', 'img', 'connect'].map((kind) => `${kind}-src 'self'`),
      "base-uri 'none'",
      "form-action 'none'",
      ["frame-ancestors 'self'", ...frameAncestors].join(' '),
    ].join('; '),
    'Referrer-Policy': 'no-referrer',
    'X-Content-Type-Options': 'nosniff',
    'Cache-Control': 'no-cache',
  };

  fastify.get('/settings/webhooks', { config: { access: 'public' } }, (request, reply) => {
    const { pathname, search } = new URL(request.url, 'http://any');
    return pathname.endsWith('/')
      ? reply.redirect(`../webhooks${search}`)
      : reply.headers(headers).send(page);
  });
  for (const name of ['guide-en.html', 'guide-ru.html']) {
    const guide = readFileSync(new URL(name, BUILT));
    const policy = { 'Content-Security-Policy': "default-src 'none'; style-src 'unsafe-inline'" };
    fastify.get(`/settings/${name}`, { config: { access: 'public' } }, (_, reply) =>
      reply.headers({ ...headers, ...policy }).send(guide),
    );
  }
  mountPublic(fastify, (scope) => {
    void scope.register(fastifyStatic, {
      root: fileURLToPath(new URL('assets/', BUILT)),
      prefix: '/settings/assets/',
      // A route for each built file, so that no other path reaches the disk.
      wildcard: false,
      decorateReply: false,
      immutable: true,
      maxAge: '365d',
    });
  });
}
