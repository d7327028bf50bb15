import { AsyncLocalStorage } from 'node:async_hooks';
import { setTimeout } from 'node:timers/promises';
import type pg from 'pg';
import { DataSource, DefaultNamingStrategy, type EntityManager } from 'typeorm';
import {
  DB_CALL_TIMEOUT_MS,
  DB_CONNECT_TIMEOUT_MS,
  DB_STATEMENT_TIMEOUT_MS,
} from '../../domain/deadlines.js';
import type { Connection } from './connection.js';
import { ENTITIES, snakeCase } from '../entities.js';
import {
  type DatabaseState,
  DatabaseUnavailableError,
  isConflict,
  isDriverOutage,
  isOutage,
} from './outage.js';
import type { Bound } from './statement.js';

/** Two processes fit in PgBouncer's default pool of 20 sessions. */
export const DEFAULT_POOL_SIZE = 8;
/** A new connection plans every statement afresh. Some gateways drop one that has been idle for four minutes. */
const CLOSE_IDLE_MS = 180_000;
const TRIES_ON_CONFLICT = 3;
const CONFLICT_JITTER_MS = 50;

const QUICK_READING_MS = 10;
const READING_SERVES_MS = 1_000;

/** Only a write finds out that the disk is full, so its word stands for a while. */
const DISK_FULL_FOR_MS = 15_000;

/** What the service relies on, whatever the server's or the role's defaults are. */
const SETTINGS = {
  DateStyle: 'ISO',
  default_transaction_isolation: 'read committed',
  statement_timeout: DB_STATEMENT_TIMEOUT_MS,
  lock_timeout: 0,
  idle_in_transaction_session_timeout: DB_STATEMENT_TIMEOUT_MS,
  // A plan that was cached while a table was small must still use its index once a backlog arrives.
  enable_seqscan: 'off',
  // Planning a statement for its values takes longer than running it.
  plan_cache_mode: 'force_generic_plan',
  jit: 'off',
};

const applySettings = (scope: 'SESSION' | 'LOCAL'): string =>
  Object.entries(SETTINGS)
    .map(([name, value]) => `SET ${scope} ${name} = '${value}';`)
    .join(' ');

/** It fails as a write would, so that a session which stays read-only after a failover leaves the pool. */
const REQUIRE_WRITABLE = `DO $$ BEGIN
  IF current_setting('transaction_read_only')::boolean THEN RAISE read_only_sql_transaction; END IF;
END $$`;

export type Query = <Row = unknown>(sql: string, values?: unknown[]) => Promise<Row[]>;

/** One connection: repositories for plain reads and writes, and SQL for the set-based statements. */
export interface Session {
  manager: EntityManager;
  /** For fixed SQL, which each connection prepares once: planning would cost more than running it. */
  query: Query;
}

/** One transaction around several calls. */
interface Enclosure {
  join: () => Promise<Session>;
  effects: (() => void)[];
}

class SnakeCaseColumns extends DefaultNamingStrategy {
  override columnName(property: string): string {
    return snakeCase(property);
  }
}

/** The pool. Every call has a deadline, and reports an outage, and nothing else, as `DatabaseUnavailableError`. */
export class Database {
  private readonly enclosing = new AsyncLocalStorage<Enclosure>();
  private diskFullAt = -Infinity;
  private reading = { askedAt: -Infinity, now: 0 };

  private constructor(
    private readonly source: DataSource,
    private readonly isPooled: boolean,
  ) {}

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
    return new Database(await source.initialize(), isPooled);
  }

  /** One statement, which is run again if it loses a deadlock. */
  readonly query: Query = async <Row>(sql: string, values: unknown[] = []) =>
    this.isPooled
      ? (await this.atOnce<[Row[]]>([sql, values]))[0]
      : againOnConflict(() => this.connected(({ query }) => query<Row>(sql, values)));

  /** For reads, and `work` is never run again. Writes that may deadlock belong in a transaction. */
  session<T>(work: (session: Session) => Promise<T>): Promise<T> {
    return this.isPooled ? this.begin(work) : this.connected(work);
  }

  /** `work` is run again if it loses a deadlock, so it must have no effect except through its session. */
  transaction<T>(work: (session: Session) => Promise<T>): Promise<T> {
    const join = this.enclosing.getStore()?.join;
    return join ? join().then(work) : againOnConflict(() => this.begin(work));
  }

  /** A transaction that is sent whole, so that a process which is slow, or cut off, never keeps its locks. */
  atOnce<Rows extends unknown[][]>(...statements: Bound[]): Promise<Rows> {
    const all: Bound[] = [[this.beginning, []], ...statements, ['COMMIT', []]];
    return againOnConflict(() =>
      this.connected(
        async ({ query }) => (await Promise.all(all.map((each) => query(...each)))).slice(1, -1) as Rows,
      ),
    );
  }

  /** Makes one of every `transaction` within `work`. It begins with the first, so what comes before holds nothing. */
  asOneTransaction<T>(work: () => Promise<T>): Promise<T> {
    return againOnConflict(async () => {
      let opened: Promise<Session> | undefined;
      let committed: Promise<T> | undefined;
      const join = (): Promise<Session> =>
        (opened ??= new Promise((resolve, reject) => {
          committed = this.begin((session) => (resolve(session), done));
          committed.catch(reject);
        }));
      const effects: Enclosure['effects'] = [];
      const done = this.enclosing.run({ join, effects }, work);
      await Promise.allSettled([done]);
      const result = await (committed ?? done);
      for (const effect of effects) effect();
      return result;
    });
  }

  /** For what tells of a `transaction` that has returned: within `asOneTransaction`, that is not committed yet. */
  afterCommit(effect: () => void): void {
    const effects = this.enclosing.getStore()?.effects;
    if (effects) effects.push(effect);
    else effect();
  }

  /** PostgreSQL's time, or a few milliseconds later, but never earlier. A quick reading serves for a second. */
  async now(): Promise<Date> {
    const askedAt = performance.now();
    const sinceMs = askedAt - this.reading.askedAt;
    if (sinceMs < READING_SERVES_MS) return new Date(this.reading.now + Math.ceil(sinceMs));

    const [{ now }] = (await this.query('SELECT now()')) as [{ now: Date }];
    if (performance.now() - askedAt < QUICK_READING_MS) this.reading = { askedAt, now: +now + 1 };
    return now;
  }

  /** One that is read-only or full is as good as away: nothing can be accepted or recorded. */
  async state(): Promise<DatabaseState> {
    const state = await this.query(REQUIRE_WRITABLE).then(
      (): DatabaseState => 'up',
      (error: unknown) => (error instanceof DatabaseUnavailableError ? error.state : 'unreachable'),
    );
    return performance.now() - this.diskFullAt < DISK_FULL_FOR_MS ? 'disk_full' : state;
  }

  close(): Promise<void> {
    return this.source.destroy();
  }

  /** Behind a pooler each transaction may get another session, and so brings the settings along. */
  private get beginning(): string {
    return `BEGIN ISOLATION LEVEL READ COMMITTED; ${this.isPooled ? applySettings('LOCAL') : ''}`;
  }

  private begin<T>(work: (session: Session) => Promise<T>): Promise<T> {
    return this.connected(async (session) => {
      try {
        await session.query(this.beginning);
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

  private async connected<T>(work: (session: Session) => Promise<T>): Promise<T> {
    const runner = this.source.createQueryRunner();
    let client: pg.Client | undefined;
    try {
      client = (await runner.connect()) as pg.Client;
      return await work({ manager: runner.manager, query: queryOn(client, this.isPooled) });
    } catch (error) {
      if (client && !isOutage(error)) throw error;
      // The connection may still be busy with the statement that timed out, so it is not reused.
      void client?.end();
      const outage = error instanceof DatabaseUnavailableError ? error : new DatabaseUnavailableError(error);
      if (outage.state === 'disk_full') this.diskFullAt = performance.now();
      throw outage;
    } finally {
      await runner.release();
    }
  }
}

/** Only for work that is a single transaction, of which a conflict leaves nothing behind. */
async function againOnConflict<T>(work: () => Promise<T>): Promise<T> {
  for (let tries = 1; ; tries++) {
    try {
      return await work();
    } catch (error) {
      if (!isConflict(error) || tries === TRIES_ON_CONFLICT) throw error;
      await setTimeout(Math.random() * CONFLICT_JITTER_MS);
    }
  }
}

/** The name under which each statement is prepared. All SQL is fixed, so there are few. */
const names = new Map<string, string>();

function nameOf(text: string): string {
  if (!names.has(text)) names.set(text, `olesa_${names.size}`);
  return names.get(text) as string;
}

function queryOn(client: pg.Client, isPooled: boolean): Query {
  return async <Row>(text: string, values?: unknown[]) => {
    const name = isPooled || text.startsWith('BEGIN') ? undefined : nameOf(text);
    try {
      return (await client.query({ name, text, values })).rows as Row[];
    } catch (error) {
      throw isDriverOutage(error) ? new DatabaseUnavailableError(error) : error;
    }
  };
}
