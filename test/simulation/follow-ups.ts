/** What falls due for a receiver without a further attempt: notices, trial redeliveries and automatic recoveries. */
import type { NoticeType } from '../../src/domain/event.js';
import { AUTO_RECOVERIES, type Health, noticeAt, noticesDue, trialDue } from '../../src/scheduling/health.js';
import type { Clock } from './clock.js';
import type { Referee } from './referee.js';
import { type Event, type Receiver, RULES } from './rows.js';

const dueAt = (health: Health): number =>
  Math.min(
    noticeAt(health, RULES.retry) ?? Infinity,
    health.trialAt ?? Infinity,
    health.recoverAt ?? Infinity,
  );

const recoverable = ({ failed }: Receiver, since: number): Event[] =>
  [...failed].filter(({ failedAt, autoRecoveries }) => failedAt >= since && autoRecoveries < AUTO_RECOVERIES);

export class FollowUps {
  private readonly alarms = new Map<Receiver, number>();

  constructor(
    private readonly clock: Clock,
    private readonly referee: Referee,
    private readonly redeliver: (receiver: Receiver, event: Event) => void,
  ) {}

  /** Writes a receiver's health together with the notices that it brings. */
  store(receiver: Receiver, health: Health, notices: NoticeType[] = []): void {
    receiver.health = health;
    for (const notice of notices) this.referee.told(receiver, notice);
    const at = dueAt(health);
    if (at >= (this.alarms.get(receiver) ?? Infinity)) return;
    this.alarms.set(receiver, at);
    this.clock.at(at, () => {
      if (this.alarms.get(receiver) === at) this.followUp(receiver);
    });
  }

  private followUp(receiver: Receiver): void {
    this.alarms.delete(receiver);
    const { now } = this.clock;
    const circumstances = { now, retry: RULES.retry, autoRecover: receiver.autoRecover };
    const due = noticesDue(receiver.health, circumstances);
    let { health } = due;

    if ((health.trialAt ?? Infinity) <= now) {
      const trial = trialDue(health, circumstances);
      health = trial.health;
      if (trial.isWanted && receiver.pending.size === 0) {
        const [triedLongestAgo] = recoverable(receiver, health.failingSince!);
        if (triedLongestAgo) this.redeliver(receiver, triedLongestAgo);
      }
    }
    if ((health.recoverAt ?? Infinity) <= now) {
      for (const event of recoverable(receiver, health.recoverSince!)) {
        event.autoRecoveries++;
        this.redeliver(receiver, event);
      }
      health = { ...health, recoverAt: null, recoverSince: null };
    }
    this.store(receiver, health, due.notices);
  }
}
