/** Judges notices against its own record of each receiver's failures. */
import type { NoticeType } from '../../src/domain/event.js';
import type { TimedOutcome } from '../../src/domain/outcome.js';
import { type Clock, HOUR, MINUTE, SECOND } from './clock.js';
import type { Delivery, Receiver } from './rows.js';
import type { Judge } from './verdict.js';

interface FailureStreak {
  startedAt: number;
  firstFailureAt: number;
  failures: number;
  isTold: boolean;
}

export class FailureStreaks {
  private readonly streaks = new Map<Receiver, FailureStreak>();
  private readonly succeededAt = new Map<Receiver, number>();
  private readonly owedRecovered = new Set<Receiver>();
  private readonly undeliveredToldAt = new Map<Receiver, number>();

  constructor(
    private readonly clock: Clock,
    private readonly judge: Judge,
  ) {}

  isFailing(receiver: Receiver): boolean {
    return this.streaks.has(receiver);
  }

  attempted(
    { receiver, createdAt, attempts }: Delivery,
    { error, startedAt, durationMs }: TimedOutcome,
  ): void {
    const { clock, judge, streaks } = this;
    if (!error) {
      if (streaks.get(receiver)?.isTold) this.oweRecovered(receiver);
      streaks.delete(receiver);
      this.succeededAt.set(receiver, clock.now);
      return;
    }
    const streak = streaks.get(receiver) ?? {
      startedAt,
      firstFailureAt: startedAt + durationMs,
      failures: 0,
      isTold: false,
    };
    streaks.set(receiver, streak);
    const expectNotice = (name: 'notices' | 'hangingTold', at: number): void =>
      clock.at(at, () => {
        if (streaks.get(receiver) === streak)
          judge.check(name, streak.isTold, receiver, 'no receiver.failing');
      });
    // A failure streak that begins with a late attempt of a lone delivery has its third failure only after long backoffs.
    if (++streak.failures === 1 && attempts === 1 && error === 'timeout')
      expectNotice('hangingTold', Math.max(createdAt, this.succeededAt.get(receiver) ?? 0) + 5 * MINUTE);
    if (streak.failures === 3)
      expectNotice('notices', Math.max(streak.firstFailureAt + 3 * MINUTE, clock.now) + SECOND);
  }

  leftUndelivered(receiver: Receiver): void {
    const { now } = this.clock;
    this.clock.after(HOUR + SECOND, () => {
      const isTold = (this.undeliveredToldAt.get(receiver) ?? 0) >= now;
      this.judge.check('undelivered', isTold, receiver, 'no notice');
    });
  }

  /** For `receiver.failing`, returns the time since the failure streak's first attempt began. */
  told(receiver: Receiver, notice: NoticeType): number | undefined {
    const [{ now }, streak] = [this.clock, this.streaks.get(receiver)];
    if (notice === 'receiver.events_undelivered') {
      const gapMs = now - (this.undeliveredToldAt.get(receiver) ?? 0);
      this.judge.check('undelivered', gapMs >= HOUR, receiver, `notices ${gapMs} ms apart`);
      this.undeliveredToldAt.set(receiver, now);
      return undefined;
    }
    const isDue =
      notice === 'receiver.recovered'
        ? this.owedRecovered.delete(receiver)
        : streak?.isTold === false && streak.failures >= 3 && now >= streak.firstFailureAt + 3 * MINUTE;
    this.judge.check('notices', isDue, receiver, `a ${notice} that was not due`);
    if (!streak) return undefined;
    streak.isTold = true;
    return now - streak.startedAt;
  }

  private oweRecovered(receiver: Receiver): void {
    this.owedRecovered.add(receiver);
    this.clock.after(1, () =>
      this.judge.check('notices', !this.owedRecovered.has(receiver), receiver, 'no receiver.recovered'),
    );
  }
}
