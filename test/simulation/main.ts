import { parseArgs } from 'node:util';
import { z } from 'zod';
import { duration, tableOf } from './figures.js';
import { FEWEST_ACCOUNTS } from './population.js';
import { simulate } from './simulation.js';

const { values } = parseArgs({
  options: { seed: { type: 'string' }, accounts: { type: 'string' }, days: { type: 'string' } },
});
const parsed = z
  .object({
    seed: z.coerce.number().int().default(1),
    accounts: z.coerce.number().int().min(FEWEST_ACCOUNTS).default(10_000),
    days: z.coerce.number().int().min(1).default(30),
  })
  .safeParse(values);
if (!parsed.success) {
  console.error(z.prettifyError(parsed.error));
  process.exit(2);
}

const plan = parsed.data;
console.log(`Simulating ${plan.accounts} accounts for ${plan.days} days, with seed ${plan.seed}.`);
const startedAt = performance.now();
const { figures, verdict, peaks, claims, lostRaces } = simulate(plan);
const attempts = [...figures.values()].reduce((sum, each) => sum + each.attempts, 0);

console.log(`
${tableOf(figures)}

Delay runs from an event's acceptance to the send that succeeded, and notice from a failure streak's first
attempt to receiver.failing. Workflows are the most that one receiver had open.

Most sends at once: ${peaks.receiver} to a receiver, ${peaks.account} for an account, ${peaks.total} in all.
Highest in a scan: due ${peaks.due}, oldest_due_seconds ${peaks.oldestDueSeconds}.
${attempts} attempts and ${claims} claims, of which ${lostRaces} lost a race. With the scenarios, the run took ${duration(performance.now() - startedAt)}.
`);
const { breaches, untried } = verdict;
for (const promise of untried) console.log(`Not put to the test: ${promise}.`);
console.log(breaches.length > 0 ? `FAILED:\n${breaches.join('\n')}` : 'Every promise held.');
process.exitCode = breaches.length > 0 ? 1 : 0;
