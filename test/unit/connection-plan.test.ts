import { expect, test } from '@jest/globals';
import { planConnection } from '../../src/db/connection/connection-plan.js';

const plan = (rest: string, env = {}) =>
  planConnection({ url: `postgres://${rest}`, env: { HOME: '/nowhere', ...env } });

const VERIFIED = { rejectUnauthorized: true };

test.each([
  ['/db', false],
  ['localhost/db', false],
  ['LOCALHOST/db?sslmode=prefer', false],
  ['u:p,q@127.0.0.1/db?sslmode=allow', false],
  ['127.255.255.254/db', false],
  ['[::1]:5432/db', false],
  ['[::ffff:127.0.0.1]/db', false],
  ['%2Frun%2Fpostgresql/db', false],
  ['u@/db?host=/run/postgresql&sslmode=require', false],
  ['db.example.test/db?sslmode=disable', false],
  ['db.example.test/db?sslmode=disable&sslrootcert=system', false],
  ['postgres/db', VERIFIED],
  ['db.example.test/db?sslmode=prefer', VERIFIED],
  ['db.example.test/db?sslmode=allow&channel_binding=prefer', VERIFIED],
  ['db.example.test/db?sslmode=disable&sslmode=verify-full', VERIFIED],
  ['128.0.0.1/db', VERIFIED],
  ['[2001:db8::1]/db', VERIFIED],
  ['127.0.0.1.example.test/db', VERIFIED],
  ['localhost.example.test/db', VERIFIED],
  ['localhost/db?host=db.example.test', VERIFIED],
  ['localhost/db?sslrootcert=system', VERIFIED],
  ['db.example.test/db?sslmode=require', { rejectUnauthorized: false }],
])('%s has ssl %j', (rest, ssl) => {
  expect(plan(rest).config.ssl).toEqual(ssl);
});

test.each([
  ['u@db/?dbname=hooks', { database: 'hooks' }],
  ['u@db/other?dbname=hooks', { database: 'hooks' }],
  ['u@db/a%40b%2520', { database: 'a@b%20' }],
  ['u:p@db:1/db?user=v&password=a+b%26c&port=2', { user: 'v', password: 'a+b&c', port: 2 }],
  ['db/db?options=-c%20search_path%3Dhooks', { options: '-c search_path=hooks' }],
  ['db/db?fallback_application_name=b&application_name=a', { application_name: 'a' }],
  ['db/db?connect_timeout=7&keepalives=0', { connectionTimeoutMillis: 7000, keepAlive: false }],
  ['db/db?keepalives_idle=30', { keepAlive: true, keepAliveInitialDelayMillis: 30_000 }],
  [
    'db/db?channel_binding=prefer&sslnegotiation=direct',
    { enableChannelBinding: true, sslnegotiation: 'direct' },
  ],
  [
    'db/db?sslpassword=p&ssl_min_protocol_version=TLSv1.3',
    { ssl: { passphrase: 'p', minVersion: 'TLSv1.3' } },
  ],
])('%s means %j', (rest, config) => {
  expect(plan(rest).config).toMatchObject(config);
});

test('PGHOST is the host when the URL names none', () => {
  const env = { PGHOST: 'db.example.test' };
  expect(plan('/db', env).config).toMatchObject({ host: 'db.example.test', ssl: VERIFIED });
  expect(plan('localhost/db', env).config).toMatchObject({ host: 'localhost', ssl: false });
});

test.each([
  ['db/db?ssl=true', {}, /^ssl=.*sslmode/],
  ['db/db?ssl=0&sslmode=require', {}, /^ssl=.*sslmode/],
  ['db/db?uselibpqcompat=true', {}, /^uselibpqcompat=.*sslmode/],
  ['db/db?sslmode=no-verify', {}, /^sslmode .*must be one of/],
  ['db/db?sslmode=required&sslrootcert=system', {}, /^sslmode .*must be one of/],
  ['db/db', { PGSSLMODE: 'no-verify' }, /PGSSLMODE/],
  ['db/db?sslmode=require&channel_binding=require', {}, /^channel_binding.*sslmode=verify-full/],
  ['db/db', { PGCHANNELBINDING: 'require' }, /PGCHANNELBINDING/],
  ['u@standby:6432,primary:6432/db?target_session_attrs=read-write', {}, /^only one host/],
  ['db/db?sslcrl=revoked.pem', {}, /^sslcrl .*not supported/],
  ['db/db', { PGSSLCRL: 'revoked.pem' }, /PGSSLCRL/],
  ['db/db?require_auth=scram-sha-256', {}, /^require_auth .*not supported/],
  ['db/db?hostaddr=192.0.2.1', {}, /^hostaddr /],
  ['db/db?gssencmode=require', {}, /^gssencmode /],
  ['db/db?target_session_attrs=standby', {}, /^target_session_attrs .*must be any/],
  ['db/db?client_encoding=LATIN1', {}, /^client_encoding=/],
  ['db/db?connect_timeout=5s', {}, /^connect_timeout=/],
  ['db/db?statement_timeout=1', {}, /^statement_timeout= is not supported/],
  ['db/db?constructor=1', {}, /^constructor= is not supported/],
  ['db/db?dbname=', {}, /^dbname= must not be empty/],
  ['db/db?sslmode', {}, /sslmode has no value/],
  ['db/db?password=100%', {}, /^password= has a %/],
  ['/db?host=standby,primary', {}, /^only one host/],
  ['/db', { PGHOST: 'standby,primary' }, /^only one host/],
])('%s with %j is refused', (rest, env, line) => {
  expect(() => plan(rest, env)).toThrow(line);
});
