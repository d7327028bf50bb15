import { isDeepStrictEqual } from 'node:util';
import { IsNull, Not } from 'typeorm';
import type { Actor, AuditAction } from '../domain/audit.js';
import { notFound, Problem } from '../domain/problem.js';
import type { Announcer } from './announcer.js';
import { audit } from './audit-store.js';
import type { Database, Session } from './database.js';
import { Receiver, snakeCase } from './entities.js';
import { type Page, type PageRequest, readPage } from './page.js';
import type { CancellationStore } from './queue/cancellation-store.js';

const MAX_ACTIVE_RECEIVERS = 20;

const WHERE_STATUS = { active: { disabledAt: IsNull() }, disabled: { disabledAt: Not(IsNull()) }, all: {} };

/** What a customer may set. */
export type ReceiverChanges = Partial<
  Pick<Receiver, 'url' | 'description' | 'eventTypes' | 'maxPerMinute' | 'maxConcurrent' | 'autoRecover'>
>;

export type NewReceiver = Pick<Receiver, 'id' | 'accountId' | 'url' | 'sealedSecret'> & ReceiverChanges;

/** What a change did, for the audit log. Undefined when it changed nothing. */
type Trace = [AuditAction, fields: string[]] | undefined;

function requireActive<Found extends Pick<Receiver, 'disabledAt'>>(
  receiver: Found | null | undefined,
): Found {
  if (!receiver) throw notFound('receiver');
  if (!receiver.disabledAt) return receiver;
  throw new Problem(
    'receiver_disabled',
    'Connect a new receiver, and recover into it with from_receiver_id.',
  );
}

/** Holds off DELETE and other changes until the transaction ends, but not the accepting of reports. */
export async function lockActive({ query }: Session, { id }: Pick<Receiver, 'id'>): Promise<void> {
  const sql = 'SELECT disabled_at AS "disabledAt" FROM receivers WHERE id = $1 FOR NO KEY UPDATE';
  requireActive((await query<Pick<Receiver, 'disabledAt'>>(sql, [id]))[0]);
}

/** The names of the fields that are given, and differ from what stands. */
function changedFields(changes: ReceiverChanges, before: ReceiverChanges = {}): string[] {
  return (Object.keys(changes) as (keyof ReceiverChanges)[])
    .filter((name) => changes[name] !== undefined && !isDeepStrictEqual(changes[name], before[name]))
    .map(snakeCase)
    .sort();
}

export class ReceiverStore {
  constructor(
    private readonly db: Database,
    private readonly announcer: Announcer,
    private readonly cancellations: CancellationStore,
  ) {}

  create(receiver: NewReceiver, actor: Actor): Promise<Receiver> {
    const { id, accountId, sealedSecret, ...fields } = receiver;
    return this.db.transaction(async (session) => {
      const { manager, query } = session;
      await query(`SELECT pg_advisory_xact_lock(hashtext('olesa-receivers'), hashtext($1))`, [accountId]);
      if ((await manager.countBy(Receiver, { accountId, ...WHERE_STATUS.active })) >= MAX_ACTIVE_RECEIVERS) {
        throw new Problem(
          'receiver_limit_reached',
          `An account can have ${MAX_ACTIVE_RECEIVERS} active receivers. Disable one first.`,
        );
      }
      await manager.insert(Receiver, { ...receiver });
      await query('INSERT INTO receiver_health (receiver_id) VALUES ($1)', [id]);
      await audit(session, receiver, 'receiver.created', actor, changedFields(fields));
      return manager.findOneByOrFail(Receiver, { id });
    });
  }

  list(accountId: string, status: keyof typeof WHERE_STATUS, page: PageRequest): Promise<Page<Receiver>> {
    return this.db.session(({ manager }) =>
      readPage(
        manager.createQueryBuilder(Receiver, 'receiver').where({ accountId, ...WHERE_STATUS[status] }),
        ['createdAt', 'id'],
        page,
      ),
    );
  }

  async get(accountId: string, id: string): Promise<Receiver> {
    const receiver = await this.db.session(({ manager }) => manager.findOneBy(Receiver, { accountId, id }));
    if (!receiver) throw notFound('receiver');
    return receiver;
  }

  async getActive(accountId: string, id: string): Promise<Receiver> {
    return requireActive(await this.get(accountId, id));
  }

  /** Another URL may be another server, so what was learnt of the old one's pace is dropped. */
  update({ id }: Receiver, changes: ReceiverChanges, actor: Actor): Promise<Receiver> {
    return this.change(id, actor, async ({ manager, query }, before) => {
      const fields = changedFields(changes, before);
      if (fields.length === 0) return undefined;
      await manager.update(Receiver, { id }, changes);
      if (fields.includes('url')) {
        await query('UPDATE paces SET send_window = NULL, not_before = NULL WHERE receiver_id = $1', [id]);
      }
      return ['receiver.updated', fields];
    });
  }

  /** Only the secret that is being replaced gets a grace period, so rotating again ends an earlier one. */
  rotateSecret(
    { id }: Receiver,
    sealedSecret: string,
    graceSeconds: number,
    actor: Actor,
  ): Promise<Receiver> {
    return this.change(id, actor, async ({ query }) => {
      await query(
        `UPDATE receivers SET sealed_secret = $2,
           previous_sealed_secret = CASE WHEN $3 > 0 THEN sealed_secret END,
           grace_ends_at = CASE WHEN $3 > 0 THEN now() + $3 * interval '1 second' END
         WHERE id = $1`,
        [id, sealedSecret, graceSeconds],
      );
      return ['receiver.secret_rotated', ['secret']];
    });
  }

  /** Pausing again keeps the pause's start, and replaces its end. */
  pause({ id }: Receiver, pausedUntil: Date | null, actor: Actor): Promise<Receiver> {
    return this.change(id, actor, async ({ manager }, before) => {
      if (before.isPaused && isDeepStrictEqual(before.pausedUntil, pausedUntil)) return undefined;
      const pausedAt = (): string => (before.isPaused ? 'paused_at' : 'now()');
      await manager.update(Receiver, { id }, { pausedAt, pausedUntil });
      return ['receiver.paused', pausedUntil || before.isPaused ? ['paused_until'] : []];
    });
  }

  resume({ id }: Receiver, actor: Actor): Promise<Receiver> {
    return this.change(id, actor, async ({ manager }, before) => {
      if (!before.isPaused) return undefined;
      await manager.update(Receiver, { id }, { pausedAt: null, pausedUntil: null });
      return ['receiver.resumed', []];
    });
  }

  /**
   * `FOR UPDATE` waits for every transaction that is adding deliveries, as those hold a lock on the row. From its
   * commit nothing is added or sent, so a backlog of any size can then be cancelled at leisure. Safe to repeat.
   */
  async disable(id: string, actor: Actor): Promise<void> {
    await this.db.transaction(async (session) => {
      const [disabled] = await session.query<{ id: string; accountId: string }>(
        `UPDATE receivers SET disabled_at = clock_timestamp(), is_cancelling = true, paused_at = NULL,
           paused_until = NULL, sealed_secret = NULL, previous_sealed_secret = NULL, grace_ends_at = NULL
         WHERE id = (SELECT id FROM receivers WHERE id = $1 AND disabled_at IS NULL FOR UPDATE)
         RETURNING id, account_id AS "accountId"`,
        [id],
      );
      if (disabled) await audit(session, disabled, 'receiver.disabled', actor);
    });
    await this.cancellations.cancelPending(id);
  }

  /** Every change leaves its trace, and has the receiver's gate asked again. */
  private async change(
    id: string,
    actor: Actor,
    work: (session: Session, before: Receiver) => Promise<Trace>,
  ): Promise<Receiver> {
    const changed = await this.db.transaction(async (session) => {
      const read = (): Promise<Receiver> => session.manager.findOneByOrFail(Receiver, { id });
      await lockActive(session, { id });
      const before = await read();
      const trace = await work(session, before);
      if (!trace) return before;
      await audit(session, before, trace[0], actor, trace[1]);
      await session.query('INSERT INTO line_changes (receiver_id) VALUES ($1)', [id]);
      return read();
    });
    this.announcer.added();
    return changed;
  }
}
