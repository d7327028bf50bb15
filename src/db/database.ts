import { createHash } from 'node:crypto';
import type pg from 'pg';
import { DataSource, DefaultNamingStrategy, type EntityManager } from 'typeorm';
import { DB_CALL_TIMEOUT_MS, DB_CONNECT_TIMEOUT_MS, DB_STATEMENT_TIMEOUT_MS } from '../domain/deadlines.js';
import { ENTITIES } from './entities.js';
import { DatabaseUnavailableError, isOutage } from './outage.js';

const POOL_SIZE = 16;

export type Query = <Row = unknown>(sql: string, values?: unknown[]) => Promise<Row[]>;

/** One connection: repositories for plain reads and writes, and SQL for the set-based statements. */
export interface Session {
  manager: EntityManager;
  /** For fixed SQL, which each connection prepares once: planning would cost more than running it. */
  query: Query;
}

class SnakeCaseColumns extends DefaultNamingStrategy {
  override columnName(property: string): string {
    return property.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
  }
}

/** The pool. Every call has a deadline, and reports an outage as `DatabaseUnavailableError`. */
export class Database {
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
        statement_timeout: DB_STATEMENT_TIMEOUT_MS,
        idle_in_transaction_session_timeout: DB_STATEMENT_TIMEOUT_MS,
        query_timeout: DB_CALL_TIMEOUT_MS - DB_CONNECT_TIMEOUT_MS,
        // A plan that was cached while a table was small must still use its index once a backlog arrives.
        options: '-c enable_seqscan=off -c jit=off',
      } satisfies pg.PoolConfig,
    });
    return new Database(await source.initialize());
  }

  readonly query: Query = (sql, values) => this.session(({ query }) => query(sql, values));

  async session<T>(work: (session: Session) => Promise<T>): Promise<T> {
    const runner = this.source.createQueryRunner();
    let client: pg.Client | undefined;
    try {
      client = (await runner.connect()) as pg.Client;
      return await work(sessionOn(client, runner.manager));
    } catch (error) {
      if (!isOutage(error)) throw error;
      // The connection may still be busy with the statement that timed out, so it is not reused.
      void client?.end();
      throw new DatabaseUnavailableError(error);
    } finally {
      await runner.release();
    }
  }

  transaction<T>(work: (session: Session) => Promise<T>): Promise<T> {
    return this.session((session) => session.manager.transaction(() => work(session)));
  }

  async isUp(): Promise<boolean> {
    return this.query('SELECT').then(
      () => true,
      () => false,
    );
  }

  close(): Promise<void> {
    return this.source.destroy();
  }
}

function sessionOn(client: pg.Client, manager: EntityManager): Session {
  async function query<Row>(text: string, values?: unknown[]): Promise<Row[]> {
    const name = createHash('sha1').update(text).digest('hex');
    return (await client.query({ name, text, values })).rows as Row[];
  }
  return { manager, query };
}
