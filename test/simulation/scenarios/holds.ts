/** A hold on one account and a hold on all, alone and overlapping, over leases, retries, new events and tests. */
import { MINUTE, SECOND } from '../clock.js';
import { answering, oneIn } from '../servers.js';
import { type Run, World } from '../world.js';

export function holds(run: Run): void {
  const world = new World(run, 'holds');
  const { dice, referee, service } = world;
  const connect = (accountId: string) =>
    world.connect('in a scenario', oneIn(Infinity, answering(dice, 500), answering(dice)), accountId);
  const receivers = ['a', 'a', 'b'].map(connect);
  const steps: [scope: string, isHeld: boolean, accountsHeld: string[]][] = [
    ['a', true, ['a']],
    ['all', true, ['a', 'b']],
    ['all', false, ['a']],
    ['a', false, []],
    ['all', true, ['a', 'b']],
    ['a', true, ['a', 'b']],
    ['a', false, ['a', 'b']],
    ['all', false, []],
  ];

  for (const [scope, isHeld, accountsHeld] of steps) {
    // The step happens in the middle of a stream, so that some leases have not connected yet.
    for (const receiver of receivers) world.stream(receiver, 100, 10);
    world.pass(SECOND / 2);
    service.setHold(scope, isHeld);
    const before = receivers.map((receiver) => referee.countsOf(receiver).tries);
    for (const receiver of receivers) service.accept(receiver, 'test');
    world.pass(10 * SECOND);
    const waiting = receivers.map(
      ({ pending }) => [...pending].filter(({ state }) => state !== 'backoff').length,
    );
    world.pass(2 * MINUTE);

    receivers.forEach((receiver, n) => {
      const sent = referee.countsOf(receiver).tries - before[n]!;
      const left = waiting[n]! + receiver.pending.size;
      if (accountsHeld.includes(receiver.accountId))
        referee.judge.check('holds', sent === 0, receiver, `${sent} sent under a hold`);
      else referee.judge.check('holds', left === 0, receiver, `${left} left waiting`);
    });
  }
}
