import { bodyOf } from '../test/support/api.js';
import type { Stack } from '../test/support/stack.js';
import { REWIND_COUNTER } from '../test/support/database.js';
import { fill, keyIdOf, settle } from './fill.js';
import { type Lab, until } from './lab.js';
import { type Figure, median, progress, repeated, timed } from './measure.js';
import { flat } from './size.js';

const SAMPLES = 30;
const FAILING = 50;

interface Subject {
  stack: Stack;
  requests: Record<string, () => ReturnType<Stack['operator']['get']>>;
}

/** Each account has ten receivers at a host of its own. The oldest receivers fail, because they are the last that a listing finds. */
async function subjectWith(lab: Lab, accounts: number, events: number): Promise<Subject> {
  progress(`Console: writing ${accounts * 10 * events} deliveries`);
  const { stack } = await lab.stores();
  await fill(stack, { prefix: 'a', accounts, receivers: 10, events, queued: 0 });
  const unused = `v1.${keyIdOf(stack)}.unused`;
  await stack.sql(`
    UPDATE receivers SET origin = 'https://hooks.' || account_id || '.example.test', sealed_secret = '${unused}', sealed_url = '${unused}';
    UPDATE receiver_health SET failing_since = now(), hint = 'server_error'
    WHERE receiver_id IN (SELECT id FROM receivers ORDER BY created_at LIMIT ${FAILING})`);
  await stack.sql(REWIND_COUNTER);
  await settle(stack);
  await stack.sql('ANALYZE receivers, receiver_health');
  await stack.serve('api');
  const isCounted = `SELECT FROM counter_position WHERE counted_through > now() - interval '1 minute'`;
  await until(async () => (await stack.sql(isCounted)).length > 0, 500);

  const [event] = (await stack.sql(`SELECT id, run_id FROM events WHERE account_id = 'a1' LIMIT 1`)) as [
    { id: string; run_id: string },
  ];
  const paths = {
    'the status': 'status',
    'the last 24 hours': 'stats',
    'the holds': 'holds?limit=200',
    'failing receivers': 'failing-receivers?limit=5',
    "a host's receivers": 'receivers?host=a1.example.test&limit=200',
    "an account's receivers": 'receivers?account_id=a1&limit=200',
    'the receivers that a hold on all touches': 'receivers?limit=200',
    "an account's latest run": 'runs?account_id=a1&limit=1',
    'a run': `runs/${event.run_id}`,
    'an event': `runs?event_id=${event.id}`,
  };
  const text = `a1 says that run ${event.run_id} never arrived at https://hooks.a1.example.test/hook`;
  const reads = Object.entries(paths).map(
    ([name, path]) => [name, () => stack.operator.get(`/v1/platform/${path}`)] as const,
  );
  const search = (): ReturnType<Stack['operator']['get']> =>
    stack.operator.post('/v1/platform/search', { text });
  return { stack, requests: { ...Object.fromEntries(reads), 'a search': search } };
}

/** The console's reads with 100,000 receivers and 1,000,000 deliveries, against 1,000 of each. */
export async function consoleRequests(lab: Lab): Promise<Figure[]> {
  const subjects = [await subjectWith(lab, 10_000, 10), await subjectWith(lab, 100, 1)] as const;
  const figures = [];
  for (const name of Object.keys(subjects[0].requests)) {
    const measure = async ({ requests }: Subject): Promise<number> => {
      const request = requests[name] as Subject['requests'][string];
      return median(await repeated(SAMPLES, () => timed(() => bodyOf(200, request()))));
    };
    figures.push(await flat(`console: ${name}`, measure, subjects, 3));
  }
  return figures;
}
