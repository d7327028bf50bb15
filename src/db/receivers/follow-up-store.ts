import { receiverChange, SERVICE } from '../../domain/audit.js';
import { noticesDue, trialDue } from '../../scheduling/health.js';
import { record } from '../audit/record.js';
import type { Database } from '../connection/database.js';
import { type RedeliveryStore, unlessRefused } from '../journal/redelivery-store.js';
import type { HealthStore } from './health-store.js';
import type { ReceiverRef } from './receiver-store.js';

const BATCH = 50;

/** Taking a recovery puts it back by this long, after which another process takes over from one that has died. */
const RECOVERY_LEASE_MS = 60_000;

/** The gate opens at that time by itself. This only tidies up, and leaves the trace. */
const END_PAUSES = `
  UPDATE receivers SET paused_at = NULL, paused_until = NULL WHERE id = ANY (ARRAY(
    SELECT id FROM receivers WHERE paused_until <= now()
    ORDER BY paused_until LIMIT ${BATCH} FOR NO KEY UPDATE SKIP LOCKED
  ))
  RETURNING id, account_id AS "accountId"`;

/** A streak of failures whose events are to be sent again. */
interface FailureStreak {
  receiver: ReceiverRef;
  since: Date;
}

/** What the service does for a receiver when its time comes. Each step says whether there may be more to do. */
export class FollowUpStore {
  constructor(
    private readonly db: Database,
    private readonly health: HealthStore,
    private readonly redeliveries: RedeliveryStore,
  ) {}

  /** Writes the notices that fall due between attempts. */
  tell(): Promise<boolean> {
    return this.forEachDue('notice_at', (id) =>
      this.health.change(id, (_, { health }, circumstances) => noticesDue(health, circumstances)),
    );
  }

  /** Tries failing receivers that no new event comes to try. */
  probe(): Promise<boolean> {
    return this.forEachDue('probe_at', async (id) => {
      let streak: FailureStreak | undefined;
      await this.health.change(id, (_, { health, accountId }, circumstances) => {
        if ((health.trialAt ?? Infinity) > circumstances.now) return {};
        const due = trialDue(health, circumstances);
        streak = due.isWanted
          ? { receiver: { id, accountId }, since: new Date(health.failingSince ?? 0) }
          : undefined;
        return due;
      });
      if (streak) await this.redeliveries.probe(streak.receiver, streak.since).catch(unlessRefused);
    });
  }

  /** Gives receivers that have come back what they missed. */
  recover(): Promise<boolean> {
    return this.forEachDue('recover_at', async (id) => {
      let taken: { streak?: FailureStreak; until: number } | undefined;
      await this.health.change(id, (_, { health, accountId }, { now, autoRecover }) => {
        if ((health.recoverAt ?? Infinity) > now) return {};
        const streak = { receiver: { id, accountId }, since: new Date(health.recoverSince ?? 0) };
        taken = { streak: autoRecover ? streak : undefined, until: now + RECOVERY_LEASE_MS };
        return { health: { ...health, recoverAt: taken.until } };
      });
      if (!taken) return;
      const { streak, until } = taken;
      if (streak) await this.redeliveries.recoverStreak(streak.receiver, streak.since).catch(unlessRefused);
      // Another streak that has ended meanwhile has set a new time, which stays.
      await this.health.change(id, (_, { health }) =>
        health.recoverAt === until ? { health: { ...health, recoverAt: null, recoverSince: null } } : {},
      );
    });
  }

  endPauses(): Promise<boolean> {
    return this.db.transaction(async (session) => {
      const receivers = await session.query<ReceiverRef>(END_PAUSES);
      await record(
        session,
        SERVICE,
        ...receivers.map((receiver) => receiverChange('receiver.resumed', receiver)),
      );
      return receivers.length === BATCH;
    });
  }

  /** One receiver's failure is thrown only after the others have been seen to. */
  private async forEachDue(
    column: 'notice_at' | 'probe_at' | 'recover_at',
    work: (id: string) => Promise<void>,
  ): Promise<boolean> {
    const due = await this.db.query<{ id: string }>(
      `SELECT receiver_id AS id FROM receiver_health WHERE ${column} <= now() ORDER BY ${column} LIMIT ${BATCH}`,
    );
    const failures: unknown[] = [];
    for (const { id } of due) await work(id).catch((failure: unknown) => failures.push(failure));
    if (failures.length > 0) throw failures[0];
    return due.length === BATCH;
  }
}
