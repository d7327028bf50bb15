import { type Actor, receiverChange, SERVICE } from '../../domain/audit.js';
import type { NewEvent } from '../../domain/event.js';
import { eventErased, notFound, Problem } from '../../domain/problem.js';
import { gateChanged, type Offer } from '../../scheduling/ready-list.js';
import { withAccountAlone } from '../accounts/account-lock.js';
import { record, recordIf } from '../audit/record.js';
import type { Announcer } from '../announcements/announcer.js';
import type { Database, Query, Session } from '../connection/database.js';
import { Delivery } from '../entities.js';
import { cancel, type Cancelled } from '../queue/cancellation-store.js';
import { endCooldown, forgetThrottle } from '../receivers/health-store.js';
import { takeOver, wouldInherit } from '../receivers/owed-runs.js';
import { lockActive, type ReceiverRef } from '../receivers/receiver-store.js';
import { columnsOf } from '../statement.js';
import { type JournalEntry, withStates } from './fates.js';
import { type Asker, FIRST_BATCH, type Position, type Recovery, RecoveryWalk } from './recovery-walk.js';
import {
  findPending,
  findReceiversToRecover,
  findRecoverableSince,
  insertTest,
  keepPlaces,
  repeat,
} from './redeliveries.sql.js';

export interface Recovered {
  deliveries: number;
  receivers: number;
  /** How many of the deliveries wait behind a pause or a hold. */
  waiting: number;
  /** Counted only in a dry run: see `countFollowing`. */
  following: number;
}

type Made = Offer & { id: string };

const NO_ID = '00000000-0000-0000-0000-000000000000';

/** Counts a refusal as no deliveries. A receiver that was disabled meanwhile needs none. */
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

  async sendTest(to: ReceiverRef, event: NewEvent): Promise<JournalEntry> {
    const test = await this.addOne(to, ({ query }) =>
      query(...insertTest({ runId: null, ...event, to: to.id })),
    );
    this.announcer.stored([to.accountId]);
    return test;
  }

  redeliver(to: ReceiverRef, id: string, actor: Actor): Promise<JournalEntry> {
    return this.addOne(to, async ({ query, manager }) => {
      if (!(await manager.existsBy(Delivery, { id, receiverId: to.id }))) throw notFound('delivery');
      const made = await query<Made>(...repeat({ ids: [id], to: to.id, trigger: 'manual', counts: false }));
      if (made.length === 0 && (await manager.findOneBy(Delivery, { id }))?.isErased) throw eventErased();
      await record({ query }, actor, { ...receiverChange('delivery.redelivered', to), subjectId: id });
      return made;
    });
  }

  /**
   * Redelivers each undelivered event, and returns how many. Deliveries that fail after this call began are left for
   * the next call.
   */
  async recover(to: ReceiverRef, recovery: Recovery, actor: Actor): Promise<number> {
    const { from = to, dryRun, includePending } = recovery;
    if (dryRun) return this.repeatAll(to, recovery, 'customer');
    // The takeover comes first. Then a late report is either stored in time to be selected, or goes to the new
    // receiver.
    const isRecorded = from.id !== to.id && (await this.takeOver(to, from, actor));
    await this.tryAtOnce(to, includePending ? forgetThrottle : endCooldown);
    return this.repeatAll(to, recovery, 'customer', isRecorded ? undefined : actor);
  }

  /** `recover` for every active receiver that has something to recover, one after another. */
  async recoverAll(recovery: Recovery & { accountId?: string }, actor: Actor): Promise<Recovered> {
    const total = { deliveries: 0, receivers: 0, waiting: 0, following: 0 };
    for (let after: string | undefined = NO_ID; after;) {
      const receivers: (ReceiverRef & { hasUndelivered: boolean; isStopped: boolean })[] =
        await this.db.query(...findReceiversToRecover({ accountId: recovery.accountId, after }));
      for (const receiver of receivers.filter(({ hasUndelivered }) => hasUndelivered)) {
        const made = await this.repeatAll(receiver, recovery, 'platform', actor).catch(unlessRefused);
        if (made > 0 && !recovery.dryRun) await this.tryAtOnce(receiver, endCooldown).catch(unlessRefused);
        total.deliveries += made;
        total.receivers += Math.sign(made);
        if (receiver.isStopped) total.waiting += made;
        if (made > 0 && recovery.dryRun) total.following += await this.countFollowing(receiver, recovery);
      }
      after = receivers.at(-1)?.id;
    }
    return total;
  }

  /** How many events `auto_recover` would send once a delivery of this recovery has succeeded, beyond the recovery's own. */
  async countFollowing(to: ReceiverRef, recovery: Recovery): Promise<number> {
    const [streak] = await this.db.query<{ since: Date | null }>(...findRecoverableSince({ to: to.id }));
    if (!streak?.since) return 0;
    const { from = to, since, until, goesByCreation, error } = recovery;
    const others =
      from.id === to.id
        ? { since, until, goesByCreation, error, othersSince: streak.since }
        : { since: streak.since };
    return this.repeatAll(to, { ...others, dryRun: true }, 'service');
  }

  /** Redelivers the events that failed during a failure streak that has now ended. */
  async recoverStreak(to: ReceiverRef, since: Date): Promise<void> {
    await this.repeatAll(to, { since }, 'service', SERVICE);
  }

  /**
   * Makes a trial redelivery of one event from this failure streak, unless a delivery is pending. It does not count
   * toward the event's limit of automatic recoveries.
   */
  async sendTrial(to: ReceiverRef, since: Date): Promise<void> {
    const isBusy = async (query: Query): Promise<boolean> =>
      (await query(...findPending({ to: to.id }))).length > 0;
    if (await isBusy(this.db.query)) return;
    const walk = await this.walk(to, { since }, 'service');
    let [ids, next]: [string[], Position | undefined] = [[], FIRST_BATCH];
    while (next && ids.length === 0) ({ ids, next } = await walk.read(this.db.query, next));
    await this.adding(to, async ({ query }) => {
      if (await isBusy(query)) return { made: [] };
      return {
        made: await query<Made>(
          ...repeat({ ids: ids.slice(0, 1), to: to.id, trigger: 'auto', counts: false }),
        ),
      };
    });
  }

  /** Returns whether the takeover changed anything. Only then is it recorded in the audit log. */
  private async takeOver(to: ReceiverRef, from: ReceiverRef, actor: Actor): Promise<boolean> {
    const change = { ...receiverChange('receiver.recovered', to), subjectId: from.id };
    const entry = recordIf(wouldInherit('change.receiver_id', 'change.id::uuid'), actor, change);
    const [recorded] = await withAccountAlone(
      this.db,
      to.accountId,
      entry,
      takeOver({ to: to.id, from: from.id }),
    );
    return Boolean(recorded?.length);
  }

  private async tryAtOnce(to: ReceiverRef, release: typeof endCooldown): Promise<void> {
    await this.adding(to, async (session) => {
      await release(session, to.id);
      return { made: [gateChanged({ receiverId: to.id, accountId: to.accountId })] };
    });
  }

  /**
   * Each batch is its own transaction, so that a large recovery holds no lock or connection for long. If there is an
   * `actor`, the first batch that redelivers anything writes the audit entry.
   */
  private async repeatAll(to: ReceiverRef, recovery: Recovery, asker: Asker, actor?: Actor): Promise<number> {
    const walk = await this.walk(to, recovery, asker);
    const [trigger, counts] = asker === 'service' ? ['auto', true] : ['manual', false];
    const change = { ...receiverChange('receiver.recovered', to), subjectId: (recovery.from ?? to).id };

    let total = 0;
    const count = async (position: Position): Promise<{ made: unknown[]; next?: Position }> => {
      const { ids, next } = await walk.read(this.db.query, position);
      return { made: ids, next };
    };
    const send: typeof count = (position) =>
      this.adding(to, async ({ query }) => {
        const { ids, arePending, next } = await walk.read(query, position);
        const cancelled = arePending ? await query<Cancelled>(...cancel({ ids })) : [];
        const made = await query<Made>(...repeat({ ids, to: to.id, trigger, counts }));
        // A retry that is only brought forward must not be overtaken by the events behind it.
        const inLine = cancelled.filter(({ receiverId, isOrdered }) => isOrdered && receiverId === to.id);
        if (inLine.length > 0)
          await query(...keepPlaces({ ...columnsOf(inLine, 'id', 'seq'), made: made.map(({ id }) => id) }));
        if (actor && total === 0 && made.length > 0) await record({ query }, actor, change);
        return { made, next };
      });

    for (let position: Position | undefined = FIRST_BATCH; position;) {
      const { made, next } = await (recovery.dryRun ? count : send)(position);
      total += made.length;
      position = next;
    }
    if (recovery.includePending) this.announcer.cancelled();
    return total;
  }

  private async walk(to: ReceiverRef, recovery: Recovery, asker: Asker): Promise<RecoveryWalk> {
    const [{ now }] = (await this.db.query('SELECT now()::text')) as [{ now: string }];
    return new RecoveryWalk(to, recovery, { asker, now });
  }

  private async addOne(to: ReceiverRef, add: (session: Session) => Promise<Made[]>): Promise<JournalEntry> {
    const { delivery } = await this.adding(to, async (session) => {
      const made = await add(session);
      if (!made[0])
        throw new Problem('delivery_pending', 'A delivery of this event is pending. Wait for it to end.');
      const found = await session.manager.findBy(Delivery, { id: made[0].id });
      const [delivery] = (await withStates(session.query, to.id, found)) as [JournalEntry];
      return { made, delivery };
    });
    return delivery;
  }

  /**
   * Locks the receiver while `work` adds deliveries. So each call sees what the previous call added, and nothing is
   * added after DELETE.
   */
  private async adding<T extends { made: Offer[] }>(
    to: ReceiverRef,
    work: (session: Session) => Promise<T>,
  ): Promise<T> {
    const added = await this.db.forAccount(to.accountId).transaction(async (session) => {
      await lockActive(session, to);
      return work(session);
    });
    this.announcer.offered(added.made);
    return added;
  }
}
