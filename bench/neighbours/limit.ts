import { randomBytes } from 'node:crypto';
import type { Env } from '../../test/support/process.js';
import { type Lab, OUTPUT, until } from '../lab.js';
import { type Figure, progress, ratio } from '../measure.js';
import { ROUND_TRIP_MS, warmCustomer, whileHeld } from './setting.js';

const PER_MINUTE = 1_200;
const SENDS = 300;

/** PostgreSQL's ReadyForQuery message with the status "idle", which it sends after each transaction, even an implicit one. */
const TRANSACTION_END = 'Z\0\0\0\x05I';

/** Counts transactions and bodies in what PostgreSQL sends. PostgreSQL's statistics lag by seconds, and cannot count bodies. */
class Tally {
  /** Each body contains this marker once. */
  readonly marker = randomBytes(6).toString('hex');
  transactions = 0;
  bodies = 0;

  add(reply: Buffer): void {
    const text = reply.toString('latin1');
    const count = (part: string): number => text.split(part).length - 1;
    this.transactions += count(TRANSACTION_END);
    // A bytea comes as hex, unless it is asked for as text or in binary.
    this.bodies += count(Buffer.from(this.marker).toString('hex')) + count(this.marker);
  }
}

/** How near a receiver's sends come to its `max_per_minute` with a distant database, and what each send costs the database. */
export async function limit(lab: Lab, env: Env): Promise<Figure[]> {
  progress('Neighbours: a limit of 1,200 a minute');
  const tally = new Tally();
  const stack = await lab.distantStack(env, {
    roundTripMs: ROUND_TRIP_MS,
    onReply: (reply) => tally.add(reply),
  });
  await warmCustomer(stack);
  const account = await stack.account();
  const hook = await account.connect(await stack.endpoint(), { max_per_minute: PER_MINUTE });
  const before = await whileHeld(stack, async () => {
    await account.reportMany(SENDS, { output: tally.marker + OUTPUT.output });
    return { transactions: tally.transactions, bodies: tally.bodies };
  });
  const { requests } = hook.server;
  await until(() => requests.length >= SENDS, 50);
  await hook.holds(0, 'status=pending');

  const [transactions, bodies] = [tally.transactions - before.transactions, tally.bodies - before.bodies];
  if (bodies < SENDS / 2) throw new Error('The bodies come from PostgreSQL in a form that is not counted');
  const times = requests.map(({ at }) => at);
  const rate = ((times.length - 1) / (Math.max(...times) - Math.min(...times))) * 60_000;
  return [
    ratio('sends with the database 20 ms away, against the limit', rate, PER_MINUTE, 'a minute', ['≥', 0.95]),
    ratio('bodies read, against those sends', bodies, SENDS, 'in all', ['≤', 1]),
    ratio('transactions, against those sends', transactions, SENDS, 'in all', ['≤', 10]),
  ];
}
