import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { load } from 'js-yaml';
import { readSettings } from '../../src/cli/settings.js';
import { planConnection } from '../../src/db/connection/connection-plan.js';

type Variables = Record<string, string>;

const read = (name: string) => readFileSync(new URL(`../../${name}`, import.meta.url), 'utf8');
const { services, networks } = load(read('docker-compose.yml')) as any;
const { webhooks } = services;

const PASSWORDS = read('.env.example').match(/^\w+_PASSWORD(?==)/gm)!;
const SECRETS = {
  ...Object.fromEntries(PASSWORDS.map((name) => [name, `secret_${name}`])),
  OLESA_PLATFORM_TOKEN: 't'.repeat(32),
  OLESA_ENCRYPTION_KEYS: Buffer.alloc(32).toString('base64'),
};

/** Compose's `${NAME:-default}`, `${NAME:+if set}` and `${NAME:?complaint}`, innermost first. */
function interpolate(text: string, values: Variables): string {
  const next = text.replace(/\$\{(\w+):([-+?])([^${}]*)\}/, (_, name: string, sign: string, word: string) =>
    sign === '+' ? (values[name] ? word : '') : values[name] || word,
  );
  return next === text ? text : interpolate(next, values);
}

/** What Compose gives the service's container: its `env_file`, and `environment` over that. */
function containerEnv(more: Variables = {}): Variables {
  const dotEnv = { ...SECRETS, ...more };
  const isPassedOn = webhooks.env_file.some(({ path }: { path: string }) => path === '.env');
  const named = Object.entries<string>(webhooks.environment).map(([name, text]) => [
    name,
    interpolate(text, dotEnv),
  ]);
  return { ...(isPassedOn && dotEnv), ...Object.fromEntries(named) };
}

test('a misspelt name in .env stops the service', () => {
  expect(() => readSettings(containerEnv({ OLESA_RETENTION_DAY: '365' }))).toThrow(
    'OLESA_RETENTION_DAY is not',
  );
  expect(readSettings(containerEnv({ OLESA_RETENTION_DAYS: '365' })).retentionDays).toBe(365);
});

test('the service gets no password but its own', () => {
  const given = JSON.stringify(containerEnv());
  expect(PASSWORDS.filter((name) => given.includes(`secret_${name}`))).toEqual(['SERVICE_DB_PASSWORD']);
});

test('what .env holds for a `serve` outside Compose changes nothing inside', () => {
  const outside = read('.env.example').split('outside docker-compose.yml')[1]!;
  const names = outside.match(/(?<=^#)[A-Z_]+(?==)/gm)!;
  const env = containerEnv({ ...Object.fromEntries(names.map((name) => [name, 'true'])), PORT: '9000' });

  expect(names.filter((name) => env[name] === 'true')).toEqual([]);
  const settings = readSettings(env);
  expect(settings).toMatchObject({ host: '0.0.0.0', port: 8080, egress: { allowLoopback: false } });
  expect(planConnection(settings.database.main).config).toMatchObject({ host: 'postgres', ssl: false });
});

test('Temporal is reached only from inside, its Web UI only reads, and no file of the host is mounted', () => {
  expect([services.temporal.ports, services.temporal.networks, networks.backend]).toEqual([
    undefined,
    ['backend'],
    { internal: true },
  ]);
  expect(services['temporal-ui']).toMatchObject({
    ports: [expect.stringMatching(/^127\.0\.0\.1:/)],
    environment: { TEMPORAL_DISABLE_WRITE_ACTIONS: 'true' },
  });
  expect(Object.values<any>(services).flatMap(({ volumes = [] }) => volumes)).toEqual([
    'postgres:/var/lib/postgresql/data',
  ]);
});
