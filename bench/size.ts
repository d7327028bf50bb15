import { readSettings } from '../src/cli/settings.js';
import { Database } from '../src/db/database.js';
import { migrate } from '../src/db/migrate.js';
import { Stores } from '../src/db/stores.js';
import type { Stack } from '../test/support/stack.js';
import type { Lab } from './lab.js';
import { alternating, type Figure, median, progress, ratio, repeated, timed } from './measure.js';

const ACCOUNTS = 20;
const SAMPLES = 100;

/** Deliveries spread over twenty accounts' five receivers each. The newest tenth are queued. */
async function fill(stack: Stack, rows: number): Promise<void> {
  const events = rows / 5;
  await stack.sql(`
    INSERT INTO receivers (id, account_id, url, sealed_secret)
    SELECT gen_random_uuid(), 'a' || n % ${ACCOUNTS}, 'https://unused.example.test/', 'unused'
    FROM generate_series(1, ${5 * ACCOUNTS}) n;

    INSERT INTO events (id, account_id, run_id, type, body, finished_at, accepted_at)
    SELECT lpad(to_hex(n), 32, '0')::uuid, 'a' || n % ${ACCOUNTS}, gen_random_uuid(), 'agent.run.succeeded', '', at, at
    FROM generate_series(1, ${events}) n, LATERAL (SELECT now() - (${events} - n) * interval '1 second' AS at) t;

    INSERT INTO deliveries
      (account_id, receiver_id, event_id, event_type, run_id, created_at, queued, status, next_attempt_at)
    SELECT e.account_id, r.id, e.id, e.type, e.run_id, e.accepted_at, is_new,
           CASE WHEN is_new THEN 'pending' ELSE 'succeeded' END, CASE WHEN is_new THEN e.accepted_at END
    FROM events e JOIN receivers r USING (account_id),
         LATERAL (SELECT e.accepted_at > now() - ${events / 10} * interval '1 second' AS is_new) t;
    ANALYZE`);
}

async function databaseWith(lab: Lab, rows: number, opened: Database[]): Promise<() => Promise<number[]>> {
  progress(`Size: writing ${rows} rows`);
  const stack = await lab.stack();
  const settings = readSettings(stack.env);
  await migrate(settings.databaseUrl);
  await fill(stack, rows);
  const db = await Database.open(settings.databaseUrl);
  opened.push(db);
  const { journal, receivers, turns, attempts } = new Stores(db, settings);
  const [receiver] = (await receivers.list('a0', 'active', { limit: 1, offset: 0 })).items;
  if (!receiver) throw new Error('No receiver was written');

  return async () => {
    const pages = await repeated(SAMPLES, () =>
      timed(() => journal.list(receiver, {}, { limit: 50, offset: 0 })),
    );
    const claims = await repeated(SAMPLES, async () => {
      const start = performance.now();
      const claimed = await turns.claim('', 16);
      const ms = performance.now() - start;
      if (claimed.length !== 16) throw new Error('The claim came back short');
      await Promise.all(claimed.map(({ id }) => attempts.cancel(id)));
      return ms;
    });
    return [median(pages), median(claims)];
  };
}

/** The two hot queries at 1,000,000 deliveries against 100,000. */
export async function size(lab: Lab): Promise<Figure[]> {
  const opened: Database[] = [];
  const { large, small } = await alternating(
    'Size',
    { warmUp: 1, counted: 5 },
    {
      large: await databaseWith(lab, 1_000_000, opened),
      small: await databaseWith(lab, 100_000, opened),
    },
  );
  await Promise.all(opened.map((db) => db.close()));
  return ['first journal page', 'one claim of 16'].map((name, n) => {
    const ms = (rounds: number[][]): number => median(rounds.map((round) => round[n] ?? NaN));
    return ratio(`${name}, 1,000,000 rows against 100,000`, ms(large), ms(small), 'ms', ['≤', 1.5]);
  });
}
