import { parseArgs } from 'node:util';
import { z } from 'zod';
import { runChaos } from './chaos.js';

const { values } = parseArgs({
  options: {
    seed: { type: 'string' },
    events: { type: 'string' },
    rate: { type: 'string' },
    outage: { type: 'string' },
    only: { type: 'string' },
    times: { type: 'string' },
    'first-attempt': { type: 'string' },
    overlap: { type: 'boolean' },
    pgbouncer: { type: 'boolean' },
    'real-temporal': { type: 'boolean' },
  },
});
const {
  seed,
  events,
  rate,
  outage,
  times,
  'first-attempt': firstAttempt,
} = z
  .object({
    seed: z.coerce.number().int().default(1),
    events: z.coerce.number().int().max(50_000).default(2_000),
    rate: z.coerce.number().positive().max(1_000).default(4),
    outage: z.coerce.number().positive().max(60).default(20),
    times: z.coerce.number().int().positive().max(100).default(1),
    'first-attempt': z.enum(['workflow', 'direct', 'mix']).default('workflow'),
  })
  .parse(values);

console.log(`Streaming at least ${events} events through faults, with seed ${seed}.`);
const { violations, ...totals } = await runChaos({
  seed,
  events,
  roles: ['api', 'all', 'worker'],
  eventsPerSecond: rate,
  firstAttempt,
  only: values.only,
  times,
  pgbouncer: values.pgbouncer,
  realTemporal: values['real-temporal'],
  longestOutageMs: outage * 1000,
  recoverWithinMs: values.overlap ? undefined : 60_000,
  progress: console.log,
});

console.log(totals);
console.log(violations.length > 0 ? `FAILED:\n${violations.slice(0, 50).join('\n')}` : 'Every promise held.');
process.exit(violations.length > 0 ? 1 : 0);
