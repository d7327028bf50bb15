/** Two dispatchers, which get the same notifications and race for the leases. */
import type { Offer } from '../../src/scheduling/ready-list.js';
import { backlogOf } from '../../src/scheduling/backlog.js';
import { Dispatcher, type Surroundings } from './dispatcher.js';
import type { Referee } from './referee.js';

export class Dispatchers {
  readonly counts = { claims: 0, lostRaces: 0 };
  private readonly all: Dispatcher[];

  constructor(
    private readonly around: Surroundings,
    private readonly referee: Referee,
  ) {
    this.all = [new Dispatcher(around, this.counts), new Dispatcher(around, this.counts)];
  }

  offer(offer: Offer): void {
    for (const dispatcher of this.all) dispatcher.offer(offer);
  }

  wake(): void {
    for (const dispatcher of this.all) dispatcher.wake();
  }

  scan(waiting = this.around.queue.scan()): void {
    for (const dispatcher of this.all) dispatcher.learn(waiting, this.around.clock.now);
  }

  /** The referee checks first, because a scan would restore anything that the ready lists have lost. */
  checkAndScan(): void {
    const { clock, queue } = this.around;
    const waiting = queue.scan();
    if (this.all.every(({ isIdle }) => isIdle))
      this.referee.checkIdle(queue, waiting, backlogOf(waiting, clock.now));
    this.scan(waiting);
  }
}
