import { readFileSync } from 'node:fs';
import { basename } from 'node:path';
import { fileURLToPath } from 'node:url';
import { fastifyStatic } from '@fastify/static';
import type { FastifyInstance } from 'fastify';
import { mountPublic } from './access.js';

const BUILT = new URL('../../../dist/portal/', import.meta.url);

/** Serves the settings page and the console. Both use relative paths, so a proxy may add a path prefix. */
export function servePortal(fastify: FastifyInstance, frameAncestors: string[]): void {
  const read = (name: string): string => readFileSync(new URL(name, BUILT), 'utf8');
  const headersFor = (ancestors: string[]): Record<string, string> => ({
    'Content-Type': 'text/html; charset=utf-8',
    'Content-Security-Policy': [
      "default-src 'none'",
      ...['script', 'style', 'img', 'connect'].map((kind) => `${kind}-src 'self'`),
      "base-uri 'none'",
      "form-action 'none'",
      ['frame-ancestors', ...ancestors].join(' '),
    ].join('; '),
    'Referrer-Policy': 'no-referrer',
    'X-Content-Type-Options': 'nosniff',
    'Cache-Control': 'no-cache',
  });
  const headers = headersFor(["'self'", ...frameAncestors]);

  function servePage(path: string, page: string, itsHeaders: Record<string, string>): void {
    fastify.get(path, { config: { access: 'public' } }, (request, reply) => {
      const { pathname, search } = new URL(request.url, 'http://any');
      return pathname.endsWith('/')
        ? reply.redirect(`../${basename(path)}${search}`)
        : reply.headers(itsHeaders).send(page);
    });
  }
  servePage('/settings/webhooks', read('index.html'), headers);
  servePage(
    '/console',
    read('console.html').replaceAll('"./assets/', '"./settings/assets/'),
    headersFor(["'none'"]),
  );
  for (const name of ['guide-en.html', 'guide-ru.html']) {
    const guide = read(name);
    const policy = { 'Content-Security-Policy': "default-src 'none'; style-src 'unsafe-inline'" };
    fastify.get(`/settings/${name}`, { config: { access: 'public' } }, (_, reply) =>
      reply.headers({ ...headers, ...policy }).send(guide),
    );
  }
  mountPublic(fastify, (scope) => {
    void scope.register(fastifyStatic, {
      root: fileURLToPath(new URL('assets/', BUILT)),
      prefix: '/settings/assets/',
      // Register one route for each built file, so that no other path reaches the disk.
      wildcard: false,
      decorateReply: false,
      immutable: true,
      maxAge: '365d',
    });
  });
}
