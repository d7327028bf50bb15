import { setTimeout } from 'node:timers/promises';
import { delaysOf, type Lab, OUTPUT } from '../lab.js';
import { type Figure, progress, ratio } from '../measure.js';

/** The backoffs and the send's timeout are a hundredth of their defaults, and so is every cooldown that follows from them. */
const MINUTE_MS = 600;
const SCALED = { OLESA_RETRY_INITIAL_MS: String(MINUTE_MS), OLESA_SEND_TIMEOUT_MS: String(MINUTE_MS / 4) };
const HOUR_MS = 60 * MINUTE_MS;
const TICKS_A_MINUTE = 10;
const MOST_WORKFLOWS = 32 + Math.ceil(Math.log2((2 * HOUR_MS) / (MINUTE_MS / 4)));

/** Of the second hour, and at its end. */
interface Cost {
  attempts: number;
  workflows: number;
}

/** What a receiver that never answers costs in its second hour, at one event a minute and at a hundred. */
export async function timeouts(lab: Lab): Promise<Figure[]> {
  progress('Age: two scaled hours of timeouts');
  const stack = await lab.stack('all', SCALED);
  await delaysOf(20, await stack.customer());

  /** Takes the events a minute in each hour. */
  async function costAt(...rates: [number, number]): Promise<Cost> {
    const { account, hook } = await stack.customer(() => undefined);
    const start = Date.now();
    for (let tick = 0; tick < 120 * TICKS_A_MINUTE; tick++) {
      const rate = rates[tick < 60 * TICKS_A_MINUTE ? 0 : 1] / TICKS_A_MINUTE;
      await account.reportMany(Math.ceil((tick + 1) * rate) - Math.ceil(tick * rate), OUTPUT);
      await setTimeout(Math.max(start + ((tick + 1) * MINUTE_MS) / TICKS_A_MINUTE - Date.now(), 0));
    }
    const attempts = await stack.sql(
      'SELECT FROM attempts WHERE receiver_id = $1 AND started_at >= $2 AND started_at < $3',
      [hook.id, new Date(start + HOUR_MS), new Date(start + 2 * HOUR_MS)],
    );
    return { attempts: attempts.length, workflows: await lab.openWorkflows(hook.id) };
  }

  const [few, risen, many] = await Promise.all([costAt(1, 1), costAt(1, 100), costAt(100, 100)]);
  const against = (when: string, { attempts, workflows }: Cost): Figure[] => [
    ratio(
      `attempts after an hour of timeouts, at 100 × the events ${when}`,
      attempts,
      // A doubling of the outage, and so one more try, may fall in either's second hour.
      few.attempts + 1,
      'an hour',
      ['≤', 1],
    ),
    ratio(
      '  open workflows, against 32 and one for each doubling of the outage',
      workflows,
      MOST_WORKFLOWS,
      'workflows',
      ['≤', 1],
    ),
  ];
  return [...against('from then on', risen), ...against('all along', many)];
}
