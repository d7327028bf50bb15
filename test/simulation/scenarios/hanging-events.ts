/** A server answers at once, except for some events, on which it hangs at every attempt. */
import { HOUR, MINUTE, SECOND } from '../clock.js';
import { type Event, TIMEOUT_MS } from '../rows.js';
import { answering, either, hanging } from '../servers.js';
import type { PromiseName } from '../verdict.js';
import { type Run, World } from '../world.js';

/** When the `n`th of the hanging events comes. */
type Pattern = (n: number) => number;

const AT_ONCE: Pattern = () => 0;
const A_SECOND_APART: Pattern = (n) => n * SECOND;
const PATTERNS: Record<string, Pattern> = {
  'at once': AT_ONCE,
  'a second apart': A_SECOND_APART,
  'each after the last has timed out': (n) => n * (TIMEOUT_MS + SECOND),
  'one, and the others after its timeout': (n) => (n === 0 ? 0 : TIMEOUT_MS + SECOND),
};

const LATER_MS = [
  ...[1, 5, 14, 16, 31, 50, 70, 80, 100].map((seconds) => seconds * SECOND),
  ...[2, 3, 5, 8, 12, 20, 35, 60, 180, 360].map((minutes) => minutes * MINUTE),
];

class Customer {
  readonly receiver;
  readonly hangsOn = new Set<Event>();

  constructor(private readonly world: World) {
    const server = either((_, event) => this.hangsOn.has(event), hanging, answering(world.dice));
    this.receiver = world.connect('in a scenario', server);
  }

  /** Returns the time from now until the last hanging event comes. */
  sendHanging(count: number, pattern: Pattern): number {
    const { clock, service } = this.world;
    for (let n = 0; n < count; n++)
      clock.after(pattern(n), () => this.hangsOn.add(service.accept(this.receiver).event));
    return pattern(count - 1);
  }

  sendGood(count = 1, promise: PromiseName = 'afterHanging', withinMs = MINUTE): void {
    const { referee, service } = this.world;
    for (let n = 0; n < count; n++) referee.expectTry(service.accept(this.receiver), promise, withinMs);
  }
}

/** A good event changes what happens next, so each possible arrival time gets its own world. */
export function twentyHang(run: Run): void {
  const play = (name: string, count: number, pattern: Pattern, { good = 1, rounds = 1 } = {}): void => {
    for (const laterMs of LATER_MS) {
      const world = new World(run, name);
      const customer = new Customer(world);
      for (let round = 0; round < rounds; round++) {
        world.pass(customer.sendHanging(count, pattern) + laterMs);
        customer.sendGood(good);
        world.awaitTries(HOUR);
      }
    }
  };
  for (const [name, pattern] of Object.entries(PATTERNS)) {
    play(`10 hang, ${name}`, 10, pattern);
    play(`20 hang, ${name}`, 20, pattern);
    play('20 hang, and then 50 good events come', 20, pattern, { good: 50 });
    play('20 hang, twice over', 20, pattern, { rounds: 2 });
  }
}

export function besideDeadAccounts(run: Run): void {
  const world = new World(run, '20 hang, beside 400 dead accounts');
  for (let n = 0; n < 400; n++) {
    world.stream(world.connect('dead, hanging', hanging), 8, 2 * MINUTE);
    world.pass(10 * SECOND);
  }
  for (const laterMs of [20 * MINUTE, 5 * MINUTE, 70 * SECOND, 16 * SECOND, SECOND]) {
    for (const pattern of Object.values(PATTERNS)) {
      const customer = new Customer(world);
      world.clock.after(customer.sendHanging(20, pattern) + laterMs, () => customer.sendGood());
      world.pass(MINUTE);
    }
  }
  world.pass(10 * MINUTE);
  world.awaitTries(10 * MINUTE);
}

export function hundredHang(run: Run): void {
  for (const pattern of [AT_ONCE, A_SECOND_APART]) {
    for (const laterMs of LATER_MS) {
      const world = new World(run, '100 hang');
      const customer = new Customer(world);
      const outageMs = customer.sendHanging(100, pattern) + laterMs;
      world.pass(outageMs);
      customer.sendGood(1, 'afterManyHanging', 1.25 * outageMs + MINUTE);
      world.awaitTries(12 * HOUR);
    }
  }
}

/** An hour is long enough for the first events that hang to have had all their retries. */
export function oneInTenHangs(run: Run): void {
  const world = new World(run, 'one event in ten hangs');
  const { receiver, hangsOn } = new Customer(world);
  for (let second = 1; second <= 3_600; second++) {
    const { event } = world.service.accept(receiver);
    if (second % 10 === 0) hangsOn.add(event);
    world.pass(SECOND);
    if (second % 300 > 0) continue;
    const backlog = [...receiver.pending].filter((delivery) => !hangsOn.has(delivery.event)).length;
    world.referee.judge.check('besideHanging', backlog <= 60, receiver, backlog);
  }
}
