/** Connections fail, because our own network is down, or because many customers' servers are. */
import { MINUTE, SECOND } from '../clock.js';
import type { Fault } from '../network.js';
import { answering, refusing, withOutages } from '../servers.js';
import { type Run, World } from '../world.js';

/** Two outages of ours, in each of which one of ten receivers gets a backlog. Gives the tries that were made in them. */
function twoOutages(run: Run, fault: Fault, backlog: number) {
  const world = new World(run, `our outage, with ${fault}`);
  const { dice, network, referee, service } = world;
  const receivers = Array.from({ length: 10 }, () => world.connect('in a scenario', answering(dice)));
  const triesSoFar = (): number => receivers.reduce((sum, each) => sum + referee.countsOf(each).tries, 0);
  const busy = receivers[0]!;
  let tries = 0;
  for (const receiver of receivers) service.accept(receiver);
  world.pass(MINUTE);

  for (const outageMs of [10 * MINUTE, 3 * MINUTE]) {
    const before = triesSoFar();
    network.fault = fault;
    for (const receiver of receivers) world.stream(receiver, 5, outageMs / 5);
    world.stream(busy, backlog, 1);
    world.pass(outageMs);
    tries += triesSoFar() - before;
    network.fault = undefined;
    world.pass(MINUTE);
    for (const receiver of receivers) {
      const [{ failedAttempts }, left] = [referee.countsOf(receiver), receiver.pending.size];
      referee.judge.check('ourOutageIsFree', failedAttempts === 0, receiver, failedAttempts);
      referee.judge.check('ourOutageEnds', left === 0, receiver, left);
    }
  }
  return { tries, busy, judge: referee.judge };
}

export function ourOutages(run: Run): void {
  for (const fault of ['refusals', 'connect timeouts'] as const) {
    const usual = twoOutages(run, fault, 100).tries;
    const { tries, busy, judge } = twoOutages(run, fault, 2_000);
    judge.check('ourOutageCost', tries <= 1.25 * usual, busy, `${tries} tries against ${usual}`);
  }
}

/** Another account's success shows that our network works, so each possible time of its event gets its own world. */
export function customersOutages(run: Run): void {
  for (const accounts of [8, 400]) {
    for (const seconds of [1, 3, 12, 45, 100]) {
      const world = new World(run, `the ${accounts} latest accounts to succeed refuse connections`);
      const { dice, referee, service } = world;
      const bystander = world.connect('in a scenario', answering(dice));
      service.accept(bystander);
      world.pass(2 * MINUTE);

      let isDown = false;
      const server = withOutages(() => isDown, refusing, answering(dice));
      const others = Array.from({ length: accounts }, () => world.connect('in a scenario', server));
      for (const receiver of others) service.accept(receiver);
      world.pass(10 * SECOND);

      isDown = true;
      for (const receiver of others) world.stream(receiver, 5, 10 * SECOND);
      world.pass(seconds * SECOND);
      referee.expectTry(service.accept(bystander), 'besideOutages', 5 * SECOND);
      world.awaitTries(5 * MINUTE);
    }
  }
}
