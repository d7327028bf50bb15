import type pg from 'pg';
import { DataSource, DefaultNamingStrategy } from 'typeorm';
import { DB_CALL_TIMEOUT_MS, DB_CONNECT_TIMEOUT_MS } from '../../domain/deadlines.js';
import { Clock } from './clock.js';
import type { Connection } from './connection.js';
import { ENTITIES, snakeCase } from '../entities.js';
import { againOnConflict, againOnLock, type Try } from './lock-waits.js';
import { OneAtATime } from '../batching/one-at-a-time.js';
import { DatabaseBusyError, type DatabaseState, DatabaseUnavailableError, isOutage } from './outage.js';
import { OuterTransactions } from './outer-transactions.js';
import { type Admission, PoolShare } from './pool-share.js';
import { onConnection, type Query, type Server, type Session } from './session.js';
import { applySettings, beginTransaction } from './session-settings.js';
import type { Bound } from '../statement.js';

export type { Query, Session };

/** Two processes fit in PgBouncer's default pool of 20 sessions. */
export const DEFAULT_POOL_SIZE = 8;
/**
 * Connections are kept because a new one must plan every statement again. Some gateways drop them after four idle
 * minutes.
 */
const CLOSE_IDLE_MS = 180_000;
/** The part of the pool that only sending may use. It is at least one connection. */
const KEPT_FOR_SENDING = 1 / 4;
/**
 * Long enough for the current holders of a shared lock to finish. Later requests for the lock queue behind the waiter.
 */
const LONG_LOCK_TIMEOUT_MS = 1_000;
/** `state()` must answer well before a readiness probe times out. */
const STATE_ADMISSION: Admission = { waitMs: 500, priority: 1 };

/** Only a write can detect a full disk, so that finding is remembered for a while. */
const DISK_FULL_FOR_MS = 15_000;

const WAIT_LONG: Bound = [`SET LOCAL lock_timeout = ${LONG_LOCK_TIMEOUT_MS}`, []];

/** Fails as a write would, so that a session that stays read-only after a failover is removed from the pool. */
const REQUIRE_WRITABLE = `DO $$ BEGIN
  IF current_setting('transaction_read_only')::boolean THEN RAISE read_only_sql_transaction; END IF;
END $$`;

/**
 * A second transaction, which is sent in the same round trip as the first. It runs even if the first fails. Its own
 * failure goes to `onEnd`, and is not thrown.
 */
export interface Sequel {
  statements: Bound[];
  /** `lateMs` is how much longer than the first transaction it took. */
  onEnd: (result: PromiseSettledResult<unknown[][]>, lateMs: number) => void;
}

/** What all views of one pool have in common. */
interface Pool extends Server {
  whole: PoolShare;
  accounts: OneAtATime;
  outerTransactions: OuterTransactions;
  clock: Clock;
}

class SnakeCaseColumns extends DefaultNamingStrategy {
  override columnName(property: string): string {
    return snakeCase(property);
  }
}

/**
 * A view of the connection pool. Every call has a deadline. An outage throws `DatabaseUnavailableError`. Waiting too
 * long for a connection or a lock throws its subclass `DatabaseBusyError`.
 */
export class Database {
  private constructor(
    private readonly pool: Pool,
    private readonly share: PoolShare,
    private readonly accountId?: string,
    private readonly retriesLocks = true,
  ) {}

  /** The returned view cannot use the connections that are kept for `forSending`. */
  static async open({ config, isPooled }: Connection, poolSize = DEFAULT_POOL_SIZE): Promise<Database> {
    const source = new DataSource({
      type: 'postgres',
      entities: ENTITIES,
      namingStrategy: new SnakeCaseColumns(),
      installExtensions: false,
      poolSize,
      // A broken idle connection just leaves the pool. The next call reports the outage.
      poolErrorHandler: () => undefined,
      extra: {
        ...config,
        // Sends a statement without waiting for the previous one's result.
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
      outerTransactions: new OuterTransactions(),
      diskFullAt: -Infinity,
      clock: new Clock(),
    };
    const kept = Math.max(1, Math.floor(poolSize * KEPT_FOR_SENDING));
    return new Database(pool, new PoolShare(Math.max(1, poolSize - kept), pool.whole));
  }

  /** A view that may use every connection, including those that API requests and upkeep cannot take. */
  forSending(): Database {
    return new Database(this.pool, this.pool.whole);
  }

  /**
   * A view for calls that may wait for an account's locks. They run one at a time, so an account holds at most one
   * connection.
   */
  forAccount(accountId: string): Database {
    return new Database(this.pool, this.share, accountId);
  }

  /** A view that throws a lock timeout instead of retrying, so that the caller can split its batch. */
  withoutLockRetries(): Database {
    return new Database(this.pool, this.share, this.accountId, false);
  }

  /** Runs one statement, and retries it after a lock timeout or a deadlock. */
  readonly query: Query = <Row>(sql: string, values: unknown[] = []) =>
    this.retrying(() => this.sendOne<Row>([sql, values]));

  /** For reads only, because `work` is run again after a lock timeout. Use a transaction for writes. */
  session<T>(work: (session: Session) => Promise<T>): Promise<T> {
    return againOnLock((thisTry) =>
      this.inTurn(thisTry, () => (this.pool.isPooled ? this.begin(work) : this.connected(work))),
    );
  }

  /** `work` is run again after a lock timeout or a deadlock, so it must have no effect except through its session. */
  transaction<T>(work: (session: Session) => Promise<T>): Promise<T> {
    const outer = this.pool.outerTransactions.current;
    if (!outer) return this.retrying(() => this.begin(work));
    return outer.join((thisTry, whole) => this.inTurn(thisTry, () => this.begin(whole))).then(work);
  }

  /** Sends a whole transaction in one round trip, so that a slow or disconnected process cannot keep its locks. */
  atOnce<Rows extends unknown[][]>(...statements: Bound[]): Promise<Rows> {
    return this.retrying(() => this.send<Rows>(statements));
  }

  /** Like `atOnce`, but throws a lock timeout instead of retrying. */
  tryAtOnce<Rows extends unknown[][]>(statements: Bound[], sequel?: Sequel): Promise<Rows> {
    return againOnConflict(() =>
      this.connected(async ({ query }) => {
        const first = this.pipelined<Rows>(query, statements);
        if (!sequel) return first;
        const second = Promise.allSettled([this.pipelined(query, sequel.statements)]);
        await Promise.allSettled([first]);
        const firstEndedAt = performance.now();
        sequel.onEnd((await second)[0], performance.now() - firstEndedAt);
        return first;
      }),
    );
  }

  /**
   * Like `atOnce`, but a retry waits longer for its locks, because short waits might never get a busy lock. Use it only
   * for a transaction that holds one account's locks, so that its wait delays no other account.
   */
  atOncePatiently<Rows extends unknown[][]>(...statements: Bound[]): Promise<Rows> {
    const waitLong = async (): Promise<Rows> =>
      (await this.send([WAIT_LONG, ...statements])).slice(1) as Rows;
    return this.retrying(() => this.send<Rows>(statements), waitLong);
  }

  /**
   * Joins all `transaction` calls within `work` into one transaction. It begins at the first call, so earlier work
   * holds no connection.
   */
  asOneTransaction<T>(work: () => Promise<T>): Promise<T> {
    return againOnConflict(() => againOnLock((thisTry) => this.pool.outerTransactions.around(work, thisTry)));
  }

  /** Runs `effect` now, or after the commit when called within `asOneTransaction`. Use it to announce a change. */
  afterCommit(effect: () => void): void {
    const effects = this.pool.outerTransactions.current?.effects;
    if (effects) effects.push(effect);
    else effect();
  }

  now(): Promise<Date> {
    return this.pool.clock.read(this.query);
  }

  /** A read-only or full database is not `up`, because nothing can be accepted or recorded. A busy database is `up`. */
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
    if (!this.retriesLocks) return againOnConflict(work);
    return againOnConflict(() => againOnLock((thisTry) => this.inTurn(thisTry, work, patiently)));
  }

  /**
   * Makes one try, after the account's earlier calls. A retry runs `patiently` instead of `work` if a connection can be
   * spared.
   */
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
    return this.connected(({ query }) => this.pipelined<Rows>(query, statements), admission);
  }

  private async pipelined<Rows extends unknown[][]>(query: Query, statements: Bound[]): Promise<Rows> {
    const all: Bound[] = [[beginTransaction(this.pool.isPooled), []], ...statements, ['COMMIT', []]];
    const results = all.map((each) => query(...each));
    // Keep the connection until every statement is answered. Until then the driver counts a statement as prepared,
    // even if an earlier failure means that it never will be.
    await Promise.allSettled(results);
    return (await Promise.all(results)).slice(1, -1) as Rows;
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
