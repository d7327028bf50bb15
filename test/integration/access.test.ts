import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { fastify } from 'fastify';
import { Authenticator } from '../../src/api/auth/authenticator.js';
import { enforceAccess, mountPublic } from '../../src/api/http/access.js';
import { openStores } from '../support/stores.js';

let rig: Awaited<ReturnType<typeof openStores>>;
beforeAll(async () => {
  rig = await openStores();
});
afterAll(() => rig.db.close());

function newServer() {
  const { apiKeys, portalSessions } = rig.stores;
  const authenticator = new Authenticator({ platform: ['token'], operator: [] }, apiKeys, portalSessions);
  const server = fastify();
  enforceAccess(server, authenticator);
  return server;
}

test.each(['/v1/new', '/v2/new', '/debug', '/docs/new', '/'])(
  '%s cannot be mounted without declaring its access',
  (path) => {
    expect(() => newServer().get(path, () => 'open')).toThrow(`${path} does not declare its access`);
  },
);

test('a public scope opens only its own routes, and none that declares other access', async () => {
  const server = newServer();
  mountPublic(server, (scope) => {
    scope.get('/page', () => 'open');
    scope.get('/private', { config: { access: 'platform' } }, () => 'closed');
  });
  await server.after();
  expect(() => server.get('/page/beside', () => 'open')).toThrow('does not declare its access');

  const origin = await server.listen({ host: '127.0.0.1', port: 0 });
  const replies = await Promise.all(['/page', '/private', '/unknown'].map((path) => fetch(origin + path)));
  await server.close();
  expect(replies.map(({ status }) => status)).toEqual([200, 401, 404]);
});
