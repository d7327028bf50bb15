import { AsyncLocalStorage } from 'node:async_hooks';
import { createHash } from 'node:crypto';
import { setTimeout } from 'node:timers/promises';
import type pg from 'pg';
import { DataSource, DefaultNamingStrategy, type EntityManager } from 'typeorm';
import { DB_CALL_TIMEOUT_MS, DB_CONNECT_TIMEOUT_MS, DB_STATEMENT_TIMEOUT_MS } from '../domain/deadlines.js';
import { ENTITIES, snakeCase } from './entities.js';
import { DatabaseUnavailableError, isConflict, isDriverOutage, isOrmOutage } from './outage.js';
import type { Bound } from './statement.js';

const POOL_SIZE = 16;
const TRIES_ON_CONFLICT = 3;
const CONFLICT_JITTER_MS = 50;

export type Query = <Row = unknown>(sql: string, values?: unknown[]) => Promise<Row[]>;

/** One connection: repositories for plain reads and writes, and SQL for the set-based statements. */
export interface Session {
  manager: EntityManager;
  /** For fixed SQL, which each connection prepares once: planning would cost more than running it. */
  query: Query;
}

class SnakeCaseColumns extends DefaultNamingStrategy {
  override columnName(property: string): string {
    return snakeCase(property);
  }
}

/** The pool. Every call has a deadline, and reports an outage, and nothing else, as `DatabaseUnavailableError`. */
export class Database {
  private readonly enclosing = new AsyncLocalStorage<() => Promise<Session>>();

  private constructor(private readonly source: DataSource) {}

  static async open(url: string): Promise<Database> {
    const source = new DataSource({
      type: 'postgres',
      url,
      entities: ENTITIES,
      namingStrategy: new SnakeCaseColumns(),
      installExtensions: false,
      applicationName: 'olesa-webhooks',
      poolSize: POOL_SIZE,
      connectTimeoutMS: DB_CONNECT_TIMEOUT_MS,
      // A broken idle connection just leaves the pool; the next call reports the outage.
      poolErrorHandler: () => undefined,
      extra: {
        keepAlive: true,
        // Statements that are given together are sent together.
        pipeline: true,
        statement_timeout: DB_STATEMENT_TIMEOUT_MS,
        idle_in_transaction_session_timeout: DB_STATEMENT_TIMEOUT_MS,
        query_timeout: DB_CALL_TIMEOUT_MS - DB_CONNECT_TIMEOUT_MS,
        // A plan that was cached while a table was small must still use its index once a backlog arrives.
        options: '-c enable_seqscan=off -c jit=off',
      } satisfies pg.PoolConfig,
    });
    return new Database(await source.initialize());
  }

  /** One statement, which is run again if it loses a deadlock. */
  readonly query: Query = (sql, values) =>
    againOnConflict(() => this.session(({ query }) => query(sql, values)));

  /** Each statement commits by itself, so `work` is never run again. Writes that may deadlock belong in a transaction. */
  async session<T>(work: (session: Session) => Promise<T>): Promise<T> {
    const runner = this.source.createQueryRunner();
    let client: pg.Client | undefined;
    try {
      client = (await runner.connect()) as pg.Client;
      return await work(sessionOn(client, runner.manager));
    } catch (error) {
      const isReported = error instanceof DatabaseUnavailableError;
      if (client && !isReported && !isOrmOutage(error)) throw error;
      // The connection may still be busy with the statement that timed out, so it is not reused.
      void client?.end();
      throw isReported ? error : new DatabaseUnavailableError(error);
    } finally {
      await runner.release();
    }
  }

  /** `work` is run again if it loses a deadlock, so it must have no effect except through its session. */
  transaction<T>(work: (session: Session) => Promise<T>): Promise<T> {
    const join = this.enclosing.getStore();
    return join ? join().then(work) : againOnConflict(() => this.begin(work));
  }

  /** A transaction that is sent whole, so that a process which is slow, or cut off, never keeps its locks. */
  atOnce<Rows extends unknown[][]>(...statements: Bound[]): Promise<Rows> {
    const all: Bound[] = [['BEGIN', []], ...statements, ['COMMIT', []]];
    return againOnConflict(() =>
      this.session(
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
      const done = this.enclosing.run(join, work);
      await Promise.allSettled([done]);
      return committed ?? done;
    });
  }

  /** A database that is read-only is as good as away: nothing can be accepted or recorded. */
  async isUp(): Promise<boolean> {
    return this.query(`SELECT WHERE NOT current_setting('transaction_read_only')::boolean`).then(
      (rows) => rows.length > 0,
      () => false,
    );
  }

  close(): Promise<void> {
    return this.source.destroy();
  }

  private begin<T>(work: (session: Session) => Promise<T>): Promise<T> {
    return this.session((session) => session.manager.transaction(() => work(session)));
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

function sessionOn(client: pg.Client, manager: EntityManager): Session {
  async function query<Row>(text: string, values?: unknown[]): Promise<Row[]> {
    const name = createHash('sha1').update(text).digest('hex');
    try {
      return (await client.query({ name, text, values })).rows as Row[];
    } catch (error) {
      throw isDriverOutage(error) ? new DatabaseUnavailableError(error) : error;
    }
  }
  return { manager, query };
}
