import { readFileSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import getPort from 'get-port';
import pg from 'pg';
import { sql } from '../support/database.js';
import { Program } from '../support/process.js';
import { Stack } from '../support/stack.js';
import { eventually } from '../support/wait.js';
import { fromConda, pathOf } from './tools.js';

const RULES = readFileSync(pathOf('deploy/alerts.yml'), 'utf8');

/** The same rules, with seconds for their minutes. */
const HASTENED = RULES.replace(/for: \d+m/g, 'for: 2s')
  .replace(/\[\d+m\]/g, '[25s]')
  .replace(/> \d{2,}/g, '> 5');

const stack = new Stack();
let prometheus: Program;
afterAll(() => Promise.all([stack.stop(), prometheus.stop()]));

async function startPrometheus(targets: number[]): Promise<(path: string) => Promise<any>> {
  const job = {
    job_name: 'olesa-webhooks',
    authorization: { credentials: stack.operatorToken },
    static_configs: [{ targets: targets.map((port) => `127.0.0.1:${port}`) }],
  };
  const global = { scrape_interval: '3s', scrape_timeout: '3s', evaluation_interval: '1s' };
  await writeFile(join(stack.folder, 'alerts.yml'), HASTENED);
  await writeFile(
    join(stack.folder, 'prometheus.yml'),
    JSON.stringify({ global, rule_files: ['alerts.yml'], scrape_configs: [job] }),
  );
  const address = `127.0.0.1:${await getPort()}`;
  prometheus = new Program(
    join(await fromConda('prometheus'), 'prometheus'),
    [`--web.listen-address=${address}`],
    {},
    { cwd: stack.folder },
  );
  return async (path) => ((await (await fetch(`http://${address}/api/v1/${path}`)).json()) as any).data;
}

test('a real Prometheus finds no alert on a healthy service, and fires each for its cause', async () => {
  const [api, worker] = [await getPort(), await getPort()];
  await stack.prepare({ OLESA_RETRY_INITIAL_MS: '200' });
  await stack.serve('api', { PORT: String(api) });
  const sender = await stack.serve('worker', { PORT: String(worker) });
  const ask = await startPrometheus([api, worker]);
  const firing = async (): Promise<string[]> =>
    (await ask('alerts')).alerts.flatMap(({ state, labels }: any) =>
      state === 'firing' ? labels.alertname : [],
    );
  const seen: string[] = [];
  async function fires(...names: string[]): Promise<void> {
    await eventually(async () => expect(await firing()).toEqual(expect.arrayContaining(names)), 90_000);
    seen.push(...names);
  }

  const { account, hook } = await stack.customer();
  await account.report();
  await eventually(async () =>
    expect((await ask('query?query=olesa_attempts_total>0')).result).toHaveLength(1),
  );
  await eventually(async () => expect(await firing()).toEqual([]));

  // The lock keeps the purge off a delivery that is long past its retention.
  const old = new pg.Client(stack.env.DATABASE_URL);
  await old.connect();
  await old.query('BEGIN; SELECT FROM deliveries FOR KEY SHARE');
  await stack.sql(`UPDATE deliveries SET changed_at = now() - interval '31 days'`);
  await fires('OlesaOldTransaction', 'OlesaPurgeLagging');
  await old.end();

  await hook.server.close();
  await account.reportMany(5);
  await fires('OlesaEgressFailing');

  stack.dns.goDown('refused');
  await account.report();
  await fires('OlesaDependencyDown', 'OlesaOwnFaults');
  stack.dns.comeBack();

  await sender.stop();
  await (await stack.customer()).account.report();
  await account.report();
  await fires('OlesaProcessDown', 'OlesaDeliveriesStalled', 'OlesaDeliveriesLate', 'OlesaEventsUnsent');

  const database = new URL(stack.env.DATABASE_URL!).pathname.slice(1);
  async function alter(change: string): Promise<void> {
    const server = process.env.TEST_POSTGRES_URL!;
    await sql(server, `ALTER DATABASE ${database} ${change}`);
    await sql(server, 'SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = $1', [
      database,
    ]);
  }
  await alter('SET default_transaction_read_only = on');
  await fires('OlesaDatabaseRefusesWrites');
  await alter('ALLOW_CONNECTIONS false');
  await fires('OlesaBacklogUnknown');

  expect(seen.sort()).toEqual(RULES.match(/(?<=alert: )\w+/g)!.sort());
}, 600_000);
