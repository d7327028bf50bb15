import { z } from 'zod';
import { MAX_COST_DIGITS, plainDecimal } from './cost.js';
import { accountId, NOT_AN_OBJECT, oneOf, printable, time, uuid } from './fields.js';
import { refusingMisnamed } from './misnamed-fields.js';

export const RUN_STATUSES = ['succeeded', 'failed', 'no_signal'] as const;
export type RunStatus = (typeof RUN_STATUSES)[number];

const CLOCK_TOLERANCE_MS = 5 * 60_000;

const cost = z
  .string('Give the cost as a string, such as "0.01": a JSON number can lose digits.')
  .transform((text) => plainDecimal(text.trim()))
  .pipe(z.string(`Give a decimal of at most ${MAX_COST_DIGITS} digits with a point, such as "0.01".`));

const finishedAt = time.refine(
  (moment) => moment.getTime() <= Date.now() + CLOCK_TOLERANCE_MS,
  'This is more than five minutes ahead. Check the clock and the offset.',
);

export const reportFields = z.object(
  {
    account_id: accountId,
    run_id: uuid,
    kind: printable(1, 128),
    status: oneOf(RUN_STATUSES),
    output: z
      .string('Give the output as a string, or null.')
      .nullish()
      .transform((text) => text?.toWellFormed() ?? null),
    cost: cost.nullish().transform((text) => text ?? '0'),
    finished_at: finishedAt.nullish(),
  },
  NOT_AN_OBJECT,
);

/** What the platform sends when a run ends. Other fields are dropped unread, unless one is a field here misnamed. */
export const reportSchema = refusingMisnamed(reportFields);
export type Report = z.output<typeof reportSchema>;

/** The answer to an accepted report, by HTTP or by signal. */
export interface Acceptance {
  event_id: string;
  deliveries: number;
  duplicate: boolean;
}
