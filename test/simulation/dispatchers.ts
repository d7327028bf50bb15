/** Two dispatchers, which hear the same news and race for the leases. */
import type { Offer } from '../../src/scheduling/agenda.js';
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

  survey(waiting = this.around.queue.survey()): void {
    for (const dispatcher of this.all) dispatcher.learn(waiting, this.around.clock.now);
  }

  /** The referee looks first, since a survey would make up for whatever the agendas have lost. */
  checkAndSurvey(): void {
    const { clock, queue } = this.around;
    const waiting = queue.survey();
    if (this.all.every(({ isResting }) => isResting))
      this.referee.resting(queue, waiting, backlogOf(waiting, clock.now));
    this.survey(waiting);
  }
}
