import { isDeepStrictEqual } from 'node:util';
import { IsNull, Not } from 'typeorm';
import type { Actor, AuditAction } from '../domain/audit.js';
import { invalid, notFound, Problem } from '../domain/problem.js';
import type { Announcer } from './announcer.js';
import { audit } from './audit-store.js';
import type { Database, Session } from './database.js';
import { Receiver } from './entities.js';
import {
  addReceivers,
  changedFields,
  type NewReceiver,
  type ReceiverChanges,
  roomFor,
  tooManyReceivers,
} from './new-receivers.js';
import { type Page, type PageRequest, readPage } from './page.js';
import type { CancellationStore } from './queue/cancellation-store.js';
import { FORGET_PACE } from './queue/lines.js';

const WHERE_STATUS = { active: { disabledAt: IsNull() }, disabled: { disabledAt: Not(IsNull()) }, all: {} };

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

/** Or whoever can change a URL could have the headers, which they cannot read, sent to a host of their own. */
function requireHeadersForNewHost({ url, headerNames }: ReceiverChanges, before: Receiver): void {
  if (!url || headerNames || before.headerNames.length === 0) return;
  if (new URL(url).hostname === new URL(before.url).hostname) return;
  throw invalid({
    field: 'headers',
    message: 'The host changes, so give the headers again, or {} to drop them.',
  });
}

export class ReceiverStore {
  constructor(
    private readonly db: Database,
    private readonly announcer: Announcer,
    private readonly cancellations: CancellationStore,
  ) {}

  create(receiver: NewReceiver, actor: Actor): Promise<Receiver> {
    return this.db.transaction(async (session) => {
      if (!(await roomFor(session, [receiver])).take(receiver.accountId)) throw tooManyReceivers();
      await addReceivers(session, [receiver], 'receiver.created', actor);
      return session.manager.findOneByOrFail(Receiver, { id: receiver.id });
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

  update({ id }: Receiver, changes: ReceiverChanges, actor: Actor): Promise<Receiver> {
    return this.change(id, actor, async ({ manager, query }, before) => {
      const fields = changedFields(changes, before);
      if (fields.length === 0) return undefined;
      requireHeadersForNewHost(changes, before);
      await manager.update(Receiver, { id }, changes);
      if (fields.includes('url')) await query(FORGET_PACE, [id]);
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
           paused_until = NULL, sealed_secret = NULL, previous_sealed_secret = NULL, grace_ends_at = NULL,
           sealed_headers = NULL, header_names = '{}'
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
