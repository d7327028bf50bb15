import { type Actor, SERVICE } from '../../domain/audit.js';
import type { RunEvent } from '../../domain/event.js';
import type { AttemptError } from '../../domain/outcome.js';
import { notFound, Problem } from '../../domain/problem.js';
import { lockAccount } from '../accounts/account-lock.js';
import type { Announcer } from '../connection/announcer.js';
import { audit } from '../accounts/audit-store.js';
import type { Database, Session } from '../connection/database.js';
import { Delivery } from '../entities.js';
import { takeOver } from '../receivers/owed-runs.js';
import { JOURNAL_START, type JournalPlace } from '../connection/page.js';
import { FORGET_PACE } from '../queue/lines.js';
import { lockActive, type ReceiverRef } from '../receivers/receiver-store.js';
import {
  findNewFailure,
  findReceiversToRecover,
  insertTest,
  probe,
  recoverBatch,
  redeliver,
  type Selection,
} from './redelivery.sql.js';

export interface Recovery {
  /** Whose undelivered events. By default the receiver's own. */
  from?: ReceiverRef;
  /** Of an entry's last change, unless it goes by its creation. */
  since?: Date;
  until?: Date;
  goesByCreation?: boolean;
  error?: AttemptError;
  /** Skips what any other receiver of the account has, or is about to. */
  skipsDeliveredElsewhere?: boolean;
  /** Also those that wait for a retry, which are cancelled and sent now. */
  includePending?: boolean;
  /** Only counts. */
  dryRun?: boolean;
}

export interface Recovered {
  deliveries: number;
  receivers: number;
}

const NO_ID = '00000000-0000-0000-0000-000000000000';

/** A receiver that is disabled meanwhile needs nothing more, and so gets no deliveries. */
export function unlessRefused(error: unknown): 0 {
  if (error instanceof Problem) return 0;
  throw error;
}

/** Tests and redeliveries. They join the queue like any others. */
export class RedeliveryStore {
  constructor(
    private readonly db: Database,
    private readonly announcer: Announcer,
  ) {}

  sendTest(to: ReceiverRef, event: RunEvent): Promise<Delivery> {
    return this.adding(to, async ({ query, manager }) => {
      const [made] = await query<{ id: string }>(...insertTest({ ...event, to: to.id }));
      return manager.findOneByOrFail(Delivery, { id: made?.id });
    });
  }

  redeliver(to: ReceiverRef, deliveryId: string): Promise<Delivery> {
    return this.adding(to, async ({ query, manager }) => {
      if (!(await manager.existsBy(Delivery, { id: deliveryId, receiverId: to.id })))
        throw notFound('delivery');
      const [made] = await query<{ id: string }>(...redeliver({ to: to.id, deliveryId }));
      if (!made)
        throw new Problem('delivery_pending', 'A delivery of this event is pending. Wait for it to end.');
      return manager.findOneByOrFail(Delivery, { id: made.id });
    });
  }

  /** Repeats each undelivered event, and returns how many. What fails after this call began is left for the next. */
  async recover(to: ReceiverRef, recovery: Recovery, actor: Actor): Promise<number> {
    const from = (recovery.from ?? to).id;
    // First, so that a run is either reported in time to be selected, or owed to the taker.
    if (from !== to.id && !recovery.dryRun)
      await this.db.atOnce(lockAccount(to.accountId), takeOver({ to: to.id, from }));
    const selection = { ...(await this.selectionOf(recovery)), from, skipsStopped: false };
    if (recovery.dryRun) return this.repeat(to, selection, true);
    await this.noteRecovery(to, actor);
    if (recovery.includePending) await this.db.query(FORGET_PACE, [to.id]);
    return this.repeat(to, selection);
  }

  /** `recover` for every active receiver that has something to recover, one after another. */
  async recoverAll(recovery: Recovery & { accountId?: string }, actor: Actor): Promise<Recovered> {
    const [selection, { accountId, dryRun }] = [await this.selectionOf(recovery), recovery];
    const total = { deliveries: 0, receivers: 0 };
    for (let after: string | undefined = NO_ID; after;) {
      const receivers: (ReceiverRef & { hasEnded: boolean })[] = await this.db.query(
        ...findReceiversToRecover({ accountId, after }),
      );
      for (const receiver of receivers.filter(({ hasEnded }) => hasEnded)) {
        const made = await this.repeat(receiver, { ...selection, from: receiver.id }, dryRun).catch(
          unlessRefused,
        );
        if (made > 0 && !dryRun) await this.noteRecovery(receiver, actor).catch(unlessRefused);
        total.deliveries += made;
        total.receivers += Math.sign(made);
      }
      after = receivers.at(-1)?.id;
    }
    return total;
  }

  /**
   * Repeats what failed in a spell of failures that has ended. An event that is refused again is repeated again only if a
   * new one failed beside it: then the receiver was down, and did not just refuse that event.
   */
  async recoverSpell(to: ReceiverRef, since: string): Promise<void> {
    const wasDown = (await this.db.query(...findNewFailure({ to: to.id, since }))).length > 0;
    const selection = { ...(await this.selectionOf({})), since, from: to.id, statuses: ['failed'] };
    const made = await this.repeat(to, { ...selection, trigger: 'auto', skipsRecovered: !wasDown });
    if (made > 0) await this.noteRecovery(to, SERVICE);
  }

  /** Repeats the event that failed in this spell and was tried longest ago, unless something is pending. */
  async probe(to: ReceiverRef, since: string): Promise<void> {
    await this.adding(to, ({ query }) => query(...probe({ to: to.id, since })));
  }

  private noteRecovery(to: ReceiverRef, actor: Actor): Promise<void> {
    return this.adding(to, (session) => audit(session, to, 'receiver.recovered', actor));
  }

  private async selectionOf(recovery: Recovery): Promise<Omit<Selection, 'from'>> {
    const { since, until, error, goesByCreation = false, skipsDeliveredElsewhere = false } = recovery;
    const [{ now }] = (await this.db.query('SELECT now()::text')) as [{ now: string }];
    return {
      since: since ?? '-infinity',
      until: until ?? 'infinity',
      changedBefore: now,
      goesByCreation,
      error,
      statuses: ['failed', 'cancelled', ...(recovery.includePending ? ['pending'] : [])],
      skipsDeliveredElsewhere,
      skipsRecovered: false,
      skipsStopped: true,
      trigger: 'manual',
    };
  }

  /** Each batch is a transaction of its own, so that a large recovery holds no lock or connection for long. */
  private async repeat(to: ReceiverRef, selection: Selection, dryRun = false): Promise<number> {
    let total = 0;
    for (const status of selection.statuses) {
      let last: (JournalPlace & { made: number }) | undefined = { ...JOURNAL_START, made: 0 };
      while (last) {
        total += last.made;
        const batch = recoverBatch({ ...selection, ...last, to: to.id, status, dryRun });
        const run = ({ query }: Pick<Session, 'query'>): Promise<(typeof last)[]> => query(...batch);
        [last] = await (dryRun ? run(this.db) : this.adding(to, run));
      }
    }
    return total;
  }

  /** One at a time for a receiver, so that each sees what the last one added, and never after its DELETE. */
  private async adding<T>(to: ReceiverRef, work: (session: Session) => Promise<T>): Promise<T> {
    const added = await this.db.transaction(async (session) => {
      await lockActive(session, to);
      return work(session);
    });
    this.announcer.moved();
    return added;
  }
}
