/** Many accounts have backlogs at receivers that succeed in 10 s. They begin together, so free sends come only in waves. */
import { SECOND } from '../clock.js';
import { TIMEOUT_MS } from '../rows.js';
import { answering, hanging, oneIn } from '../servers.js';
import { type Run, World } from '../world.js';

export function slowSuccesses(run: Run): void {
  for (const accounts of [140, 200, 400]) {
    const world = new World(run, `${accounts} slow accounts`);
    const { dice, referee, service } = world;
    const connect = (server = answering(dice)) => world.connect('in a scenario', server);
    const timedOutOnce = connect(oneIn(Infinity, hanging, answering(dice)));
    service.accept(timedOutOnce);
    const delivered = service.accept(connect());
    world.pass(SECOND);

    for (let n = 0; n < accounts; n++) {
      const slow = world.connect('slow, with a backlog', answering(dice, 204, 10 * SECOND, 10 * SECOND));
      referee.expectTry(service.accept(slow), 'notStarved', TIMEOUT_MS);
      world.stream(slow, Math.ceil(6_000 / accounts), 1);
    }
    world.pass(25 * SECOND);

    referee.expectTry(service.accept(timedOutOnce), 'notStarved', TIMEOUT_MS);
    referee.expectTry(service.redeliver(delivered.receiver, delivered.event), 'notStarved', TIMEOUT_MS);
    for (let n = 0; n < 20; n++) {
      referee.expectTry(service.accept(connect()), 'idleAccount', SECOND);
      world.pass(1.3 * SECOND);
    }
    world.awaitTries(20 * SECOND);
  }
}
