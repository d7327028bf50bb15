import { execFile } from 'node:child_process';
import { copyFile, mkdtemp, rm, stat } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import getPort from 'get-port';
import { postgresFiles } from '../../src/local/postgres-cluster.js';
import { type LocalPostgres, startPostgres } from '../../src/local/postgres.js';
import { type LocalTemporal, startTemporal } from '../../src/local/temporal.js';
import { sql } from './database.js';
import { startProductionTemporal } from './production-temporal.js';
import { TcpProxy } from './tcp-proxy.js';
import { eventually } from './wait.js';

const run = promisify(execFile);

/** A PostgreSQL and a Temporal that nothing else uses, and so may be stopped. They come back on the same ports. */
export class OwnServers {
  postgres!: LocalPostgres;
  temporal!: LocalTemporal;
  private folder!: string;
  private postgresFolder!: string;
  /** What passes each former primary's port on to its successor. */
  private readonly addresses: TcpProxy[] = [];
  private ports: { postgres?: number; temporal?: number } = {};

  /** By default Temporal is its development server, on SQLite. */
  constructor(private readonly hasRealTemporal = false) {}

  async start(): Promise<this> {
    this.postgresFolder = this.folder = await mkdtemp(join(tmpdir(), 'olesa-servers-'));
    await this.startPostgres();
    await this.startTemporal({ empty: true });
    this.ports = { postgres: this.postgres.port, temporal: this.temporal.port };
    return this;
  }

  async startPostgres(): Promise<void> {
    this.postgres = await startPostgres({
      dataDir: this.postgresFolder,
      env: process.env,
      port: this.ports.postgres,
    });
  }

  /** Moves the primary's address to a streaming standby, which is promoted after `meanwhile`. */
  async switchOver(beforeStop: () => void, meanwhile: () => Promise<void>): Promise<void> {
    const [primary, folder] = [this.postgres, join(this.folder, `standby-${this.addresses.length}`)];
    const [from, to] = [postgresFiles(this.postgresFolder), postgresFiles(folder)];
    const [{ setting: binDir }] = await sql(
      primary.url,
      `SELECT setting FROM pg_config WHERE name = 'BINDIR'`,
    );
    const { uid, gid } = await stat(from.cluster);
    await run(join(binDir, 'pg_basebackup'), [
      '-d',
      primary.url,
      '-D',
      to.cluster,
      '-R',
      '--checkpoint=fast',
    ]);
    await run('chown', ['-R', `${uid}:${gid}`, to.cluster]);
    await copyFile(from.passwordFile, to.passwordFile);
    this.postgresFolder = folder;
    this.ports.postgres = await getPort();
    await this.startPostgres();
    await eventually(async () => {
      if ((await sql(primary.url, `SELECT FROM pg_stat_replication WHERE state = 'streaming'`)).length === 0)
        throw new Error('The standby does not stream');
    });

    beforeStop();
    await primary.stop();
    const address = new TcpProxy(this.postgres.port);
    this.addresses.push(address);
    await address.listen(primary.port);
    await meanwhile();
    await sql(this.postgres.url, 'SELECT pg_promote()');
  }

  async startTemporal({ empty = false } = {}): Promise<void> {
    if (this.hasRealTemporal) {
      this.temporal = await startProductionTemporal(this.postgres.url, { port: this.ports.temporal, empty });
      return;
    }
    const dataDir = join(this.folder, 'temporal');
    if (empty) await rm(dataDir, { recursive: true, force: true });
    this.temporal = await startTemporal({ dataDir, env: process.env, port: this.ports.temporal });
  }

  async stop(): Promise<void> {
    await Promise.all([
      this.postgres.stop('immediate'),
      this.temporal.stop('kill'),
      ...this.addresses.map((address) => address.close()),
    ]);
    await rm(this.folder, { recursive: true, force: true });
  }
}
