import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type LocalPostgres, startPostgres } from '../../src/local/postgres.js';
import { type LocalTemporal, startTemporal } from '../../src/local/temporal.js';
import { startProductionTemporal } from './production-temporal.js';

/** A PostgreSQL and a Temporal that nothing else uses, and so may be stopped. They come back on the same ports. */
export class OwnServers {
  postgres!: LocalPostgres;
  temporal!: LocalTemporal;
  private folder!: string;
  private ports: { postgres?: number; temporal?: number } = {};

  /** By default Temporal is its development server, on SQLite. */
  constructor(private readonly hasRealTemporal = false) {}

  async start(): Promise<this> {
    this.folder = await mkdtemp(join(tmpdir(), 'olesa-servers-'));
    await this.startPostgres();
    await this.startTemporal({ empty: true });
    this.ports = { postgres: this.postgres.port, temporal: this.temporal.port };
    return this;
  }

  async startPostgres(): Promise<void> {
    this.postgres = await startPostgres({
      dataDir: this.folder,
      env: process.env,
      port: this.ports.postgres,
    });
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
    await Promise.all([this.postgres.stop('immediate'), this.temporal.stop('kill')]);
    await rm(this.folder, { recursive: true, force: true });
  }
}
