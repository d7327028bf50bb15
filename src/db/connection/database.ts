import { AsyncLocalStorage } from 'node:async_hooks';
import type pg from 'pg';
import { DataSource, DefaultNamingStrategy } from 'typeorm';
import {
  DB_CALL_TIMEOUT_MS,
  DB_CONNECT_TIMEOUT_MS,
  DB_STATEMENT_TIMEOUT_MS,
} from '../../domain/deadlines.js';
import type { Connection } from './connection.js';
import { ENTITIES, snakeCase } from '../entities.js';
import { againOnConflict, againOnLock, type Try } from './lock-waits.js';
import { OneAtATime } from '../batching/one-at-a-time.js';
import { DatabaseBusyError, type DatabaseState, DatabaseUnavailableError, isOutage } from './outage.js';
import { type Admission, PoolShare } from './pool-share.js';
import { onConnection, type Query, type Server, type Session } from './session.js';
import { applySettings, beginTransaction } from './session-settings.js';
import type { Bound } from '../statement.js';

export type { Query, Session };

/** Two processes fit in PgBouncer's default pool of 20 sessions. */
export const DEFAULT_POOL_SIZE = 8;
/** A new connection plans every statement afresh. Some gateways drop one that has been idle for four minutes. */
const CLOSE_IDLE_MS = 180_000;
/** Of the pool, and at least one connection. */
const KEPT_FOR_SENDING = 1 / 4;
/** Long enough for the transactions that share a lock to end, while later ones queue behind the waiter. */
const LONG_LOCK_TIMEOUT_MS = 1_000;
/** The state is known well before a readiness probe would take the silence for an outage. */
const STATE_ADMISSION: Admission = { waitMs: 500, priority: 1 };

const QUICK_CLOCK_READ_MS = 10;
const CLOCK_CACHE_MS = 1_000;

/** Only a write finds out that the disk is full, so its word stands for a while. */
const DISK_FULL_FOR_MS = 15_000;

const WAIT_LONG: Bound = [`SET LOCAL lock_timeout = ${LONG_LOCK_TIMEOUT_MS}`, []];

/** It fails as a write would, so that a session which stays read-only after a failover leaves the pool. */
const REQUIRE_WRITABLE = `DO $$ BEGIN
  IF current_setting('transaction_read_only')::boolean THEN RAISE read_only_sql_transaction; END IF;
END $$`;

/** One transaction around several calls. */
interface OuterTransaction {
  /** The first to join decides whose connection is used. */
  join: (db: Database) => Promise<Session>;
  effects: (() => void)[];
}

/** What all views of one pool have in common. */
interface Pool extends Server {
  whole: PoolShare;
  accounts: OneAtATime;
  outerTransaction: AsyncLocalStorage<OuterTransaction>;
  clock: { askedAt: number; now: number };
}

class SnakeCaseColumns extends DefaultNamingStrategy {
  override columnName(property: string): string {
    return snakeCase(property);
  }
}

/**
 * A view of the pool. Every call has a deadline. It reports an outage as `DatabaseUnavailableError`, and too long a wait
 * for a connection or a lock as `DatabaseBusyError`, which is a kind of it.
 */
export class Database {
  private constructor(
    private readonly pool: Pool,
    private readonly share: PoolShare,
    private readonly accountId?: string,
  ) {}

  /** The view that it returns leaves a part of the pool to `forSending`. */
  static async open({ config, isPooled }: Connection, poolSize = DEFAULT_POOL_SIZE): Promise<Database> {
    const source = new DataSource({
      type: 'postgres',
      entities: ENTITIES,
      namingStrategy: new SnakeCaseColumns(),
      installExtensions: false,
      poolSize,
      // A broken idle connection just leaves the pool; the next call reports the outage.
      poolErrorHandler: () => undefined,
      extra: {
        ...config,
        // Statements that are given together are sent together.
        pipeline: true,
        idleTimeoutMillis: CLOSE_IDLE_MS,
        query_timeout: DB_CALL_TIMEOUT_MS - DB_CONNECT_TIMEOUT_MS,
        onConnect: isPooled ? undefined : (client: pg.ClientBase) => client.query(applySettings('SESSION')),
      },
    });
    const pool: Pool = {
      source: await source.initialize(),
      isPooled,
      whole: new PoolShare(poolSize),
      accounts: new OneAtATime(),
      outerTransaction: new AsyncLocalStorage(),
      diskFullAt: -Infinity,
      clock: { askedAt: -Infinity, now: 0 },
    };
    const kept = Math.max(1, Math.floor(poolSize * KEPT_FOR_SENDING));
    return new Database(pool, new PoolShare(Math.max(1, poolSize - kept), pool.whole));
  }

  /** A view that may use every connection, including those that API requests and upkeep cannot take. */
  forSending(): Database {
    return new Database(this.pool, this.pool.whole);
  }

  /** A view for calls that may wait for an account's locks. They take turns, so that together they hold one connection. */
  forAccount(accountId: string): Database {
    return new Database(this.pool, this.share, accountId);
  }

  /** One statement, which is run again if it meets a lock or loses a deadlock. */
  readonly query: Query = <Row>(sql: string, values: unknown[] = []) =>
    this.retrying(() => this.sendOne<Row>([sql, values]));

  /** For reads, as `work` is run again from its start if it meets a lock. Writes belong in a transaction. */
  session<T>(work: (session: Session) => Promise<T>): Promise<T> {
    return againOnLock((thisTry) =>
      this.inTurn(thisTry, () => (this.pool.isPooled ? this.begin(work) : this.connected(work))),
    );
  }

  /** `work` is run again if it meets a lock or loses a deadlock, so it must have no effect except through its session. */
  transaction<T>(work: (session: Session) => Promise<T>): Promise<T> {
    const join = this.pool.outerTransaction.getStore()?.join;
    return join ? join(this).then(work) : this.retrying(() => this.begin(work));
  }

  /** A transaction that is sent whole, so that a process which is slow, or cut off, never keeps its locks. */
  atOnce<Rows extends unknown[][]>(...statements: Bound[]): Promise<Rows> {
    return this.retrying(() => this.send<Rows>(statements));
  }

  /** `atOnce`, except that it returns a lock timeout to its caller as the error that it is. */
  tryAtOnce<Rows extends unknown[][]>(...statements: Bound[]): Promise<Rows> {
    return againOnConflict(() => this.send<Rows>(statements));
  }

  /**
   * `atOnce` for a transaction that holds only one account's locks, and so delays no other by waiting. A retry waits
   * longer, since short waits might never find a lock free that others keep taking.
   */
  atOncePatiently<Rows extends unknown[][]>(...statements: Bound[]): Promise<Rows> {
    const waitLong = async (): Promise<Rows> =>
      (await this.send([WAIT_LONG, ...statements])).slice(1) as Rows;
    return this.retrying(() => this.send<Rows>(statements), waitLong);
  }

  /** Makes one of every `transaction` within `work`. It begins with the first, so what comes before holds nothing. */
  asOneTransaction<T>(work: () => Promise<T>): Promise<T> {
    const tryOnce = async (thisTry: Try): Promise<T> => {
      let opened: Promise<Session> | undefined;
      let committed: Promise<T> | undefined;
      const join = (db: Database): Promise<Session> =>
        (opened ??= new Promise((resolve, reject) => {
          // What comes before may be slow, so the wait for a turn is counted from here.
          const turn = { ...thisTry, deadline: performance.now() + DB_STATEMENT_TIMEOUT_MS };
          committed = db.inTurn(turn, () => db.begin((session) => (resolve(session), done)));
          committed.catch(reject);
        }));
      const effects: OuterTransaction['effects'] = [];
      const done = this.pool.outerTransaction.run({ join, effects }, work);
      await Promise.allSettled([done]);
      const result = await (committed ?? done);
      for (const effect of effects) effect();
      return result;
    };
    return againOnConflict(() => againOnLock(tryOnce));
  }

  /** For what tells of a `transaction` that has returned: within `asOneTransaction`, that is not committed yet. */
  afterCommit(effect: () => void): void {
    const effects = this.pool.outerTransaction.getStore()?.effects;
    if (effects) effects.push(effect);
    else effect();
  }

  /** PostgreSQL's time, or a few milliseconds later, but never earlier. A quick reading serves for a second. */
  async now(): Promise<Date> {
    const askedAt = performance.now();
    const sinceMs = askedAt - this.pool.clock.askedAt;
    if (sinceMs < CLOCK_CACHE_MS) return new Date(this.pool.clock.now + Math.ceil(sinceMs));

    const [{ now }] = (await this.query('SELECT now()')) as [{ now: Date }];
    if (performance.now() - askedAt < QUICK_CLOCK_READ_MS) this.pool.clock = { askedAt, now: +now + 1 };
    return now;
  }

  /** One that is read-only or full is as good as away: nothing can be accepted or recorded. One that is busy is up. */
  async state(): Promise<DatabaseState> {
    const state = await this.forSending()
      .sendOne([REQUIRE_WRITABLE, []], STATE_ADMISSION)
      .then(
        (): DatabaseState => 'up',
        (error: unknown) => {
          if (error instanceof DatabaseBusyError) return 'up';
          return error instanceof DatabaseUnavailableError ? error.state : 'unreachable';
        },
      );
    return performance.now() - this.pool.diskFullAt < DISK_FULL_FOR_MS ? 'disk_full' : state;
  }

  close(): Promise<void> {
    return this.pool.source.destroy();
  }

  private retrying<T>(work: () => Promise<T>, patiently?: () => Promise<T>): Promise<T> {
    return againOnConflict(() => againOnLock((thisTry) => this.inTurn(thisTry, work, patiently)));
  }

  /** Makes one try, after the account's earlier ones. A retry runs `patiently` instead, if a connection can be spared. */
  private inTurn<T>(
    { hasMetLock, deadline }: Try,
    work: () => Promise<T>,
    patiently?: () => Promise<T>,
  ): Promise<T> {
    const run = (): Promise<T> => {
      if (performance.now() > deadline)
        return Promise.reject(this.pool.outage ?? new DatabaseBusyError('lock'));
      if (!hasMetLock) return work();
      return (patiently && this.share.waitLong(patiently)) ?? this.share.retry(work, deadline);
    };
    return this.accountId === undefined ? run() : this.pool.accounts.run(this.accountId, run);
  }

  private async sendOne<Row>(statement: Bound, admission?: Admission): Promise<Row[]> {
    return this.pool.isPooled
      ? (await this.send<[Row[]]>([statement], admission))[0]
      : this.connected(({ query }) => query<Row>(...statement), admission);
  }

  private send<Rows extends unknown[][]>(statements: Bound[], admission?: Admission): Promise<Rows> {
    const all: Bound[] = [[beginTransaction(this.pool.isPooled), []], ...statements, ['COMMIT', []]];
    return this.connected(
      async ({ query }) => (await Promise.all(all.map((each) => query(...each)))).slice(1, -1) as Rows,
      admission,
    );
  }

  private begin<T>(work: (session: Session) => Promise<T>): Promise<T> {
    return this.connected(async (session) => {
      try {
        await session.query(beginTransaction(this.pool.isPooled));
        const result = await work(session);
        await session.query('COMMIT');
        return result;
      } catch (error) {
        // After an outage the connection is closed, which rolls back as well.
        if (!isOutage(error)) await session.query('ROLLBACK');
        throw error;
      }
    });
  }

  private async connected<T>(work: (session: Session) => Promise<T>, admission?: Admission): Promise<T> {
    try {
      return await this.share.use(() => onConnection(this.pool, work), admission);
    } catch (error) {
      // A server that does not answer also keeps every connection in use.
      throw error instanceof DatabaseBusyError ? (this.pool.outage ?? error) : error;
    }
  }
}
