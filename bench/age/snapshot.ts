import { setTimeout } from 'node:timers/promises';
import type { Stores } from '../../src/db/stores.js';
import type { Lease } from '../../src/domain/delivery.js';
import { outcomeOfStatus } from '../../src/domain/outcome.js';
import { reportSchema } from '../../src/domain/report.js';
import { type Claiming, followQueue } from '../claims.js';
import { settle } from '../fill.js';
import type { Lab } from '../lab.js';
import { type Figure, progress } from '../measure.js';
import { Accounts } from './accounts.js';
import { AGE, agedAgainstFresh, costOf, type Sender, underSnapshot } from './held-snapshot.js';

const RECEIVERS = 100;
/** Within the half of the total cap that busy accounts share. */
const AT_ONCE = 250;
/** Claims and the feed pass the dead rows of the last half minute, and ageing makes those far faster than sending can. */
const RECENT_MS = 30_000;

async function succeed({ attempts, endings }: Stores, { id }: Lease): Promise<void> {
  const attempt = { deliveryId: id, number: 1 };
  const begun = await attempts.beginSend(attempt);
  if (!begun?.body) throw new Error('A send could not begin');
  const result = { ...outcomeOfStatus(204), startedAt: begun.now, durationMs: 0, recorded: false };
  await endings.finish({ ...attempt, outcome: await attempts.record(attempt, result), backoffMs: null });
}

/** Makes every write that these deliveries would, with no HTTP and no Temporal. */
async function age({ stores, claimer }: Claiming, accounts: Accounts): Promise<void> {
  await followQueue({ stores, claimer });
  for (let done = 0; done < AGE; done += AT_ONCE) {
    if (done % 20_000 === 0) progress(`Age: ${done} of ${AGE} deliveries under a snapshot`);
    await stores.reports.accept(
      Array.from({ length: AT_ONCE }, () => reportSchema.parse(accounts.nextReport())),
    );
    const { leases } = await claimer.claim(AT_ONCE);
    if (leases.length !== AT_ONCE) throw new Error('The claim came back short');
    await Promise.all([stores.feed.numberAll(), ...leases.map((lease) => succeed(stores, lease))]);
  }
}

/** The service on a new database, and on the same after 100,000 deliveries to 100 receivers under a held snapshot. */
export async function snapshot(lab: Lab): Promise<Figure[]> {
  progress('Age: a fresh database');
  const { stack, stores, claimer } = await lab.stores();
  await settle(stack, stores);
  await stack.serve();
  const [accounts, server] = [new Accounts(stack, 'a', RECEIVERS), await stack.endpoint()];
  await accounts.connect(server);
  const sender: Sender = {
    server,
    report: () => accounts.report(),
    reportMany: (count) => accounts.reportMany(count),
  };
  const fresh = await costOf(lab, sender);
  await stack.service.stop('SIGTERM');

  const aged = await underSnapshot(stack, async () => {
    await age({ stores, claimer }, accounts);
    progress('Age: the aged database');
    await Promise.all([stack.serve(), setTimeout(RECENT_MS)]);
    return costOf(lab, sender);
  });
  return agedAgainstFresh('a', aged, fresh, ['≤', 2]);
}
