import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdir, mkdtemp, readdir, readFile, rm, stat, symlink, writeFile } from 'node:fs/promises';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { afterEach, beforeEach, describe, expect, it } from '@jest/globals';
import { transformFile } from '@swc/core';
import { Client, Connection } from '@temporalio/client';
import pg from 'pg';
import { fromCondaForge } from '../../src/local/conda.js';
import { lockFolder } from '../../src/local/folder-lock.js';
import { LocalError } from '../../src/local/local-error.js';
import { isListening } from '../../src/local/ports.js';
import { startPostgres } from '../../src/local/postgres.js';
import { findTemporal, temporalOnMachine } from '../../src/local/temporal-binary.js';
import { startTemporal } from '../../src/local/temporal.js';
import { eventually } from '../support/wait.js';

const { env } = process;
let folder: string;
let dataDir: string;
let cleanups: (() => unknown)[];

beforeEach(async () => {
  folder = await mkdtemp(join(tmpdir(), 'olesa-local-'));
  dataDir = join(folder, 'my data #1');
  cleanups = [];
});

afterEach(async () => {
  for (const cleanup of cleanups.reverse()) await cleanup();
  await rm(folder, { recursive: true, force: true });
});

async function postgresOn(port?: number) {
  const postgres = await startPostgres({ dataDir, env, port });
  cleanups.push(() => postgres.stop());
  return postgres;
}

async function temporalOn(port?: number) {
  const temporal = await startTemporal({ dataDir, env, port });
  cleanups.push(() => temporal.stop('kill'));
  return temporal;
}

async function query(url: string, sql: string) {
  const client = new pg.Client(url);
  await client.connect();
  return (await client.query(sql).finally(() => client.end())).rows;
}

async function withClient<T>(address: string, use: (client: Client) => Promise<T>) {
  const connection = await Connection.connect({ address });
  return use(new Client({ connection })).finally(() => connection.close());
}

/** A process that locks `dataDir` and starts both servers in it, from a fresh compilation of src/local. */
async function startParent() {
  for (const name of await readdir('src/local')) {
    const { code } = await transformFile(join('src/local', name), { jsc: { target: 'es2023' } });
    await writeFile(join(folder, name.replace(/ts$/, 'js')), code);
  }
  await symlink(resolve('node_modules'), join(folder, 'node_modules'));
  await writeFile(join(folder, 'package.json'), '{ "type": "module" }');
  const script = `
    import { lockFolder } from './folder-lock.js';
    import { startPostgres } from './postgres.js';
    import { startTemporal } from './temporal.js';
    const options = { dataDir: process.argv[1], env: process.env };
    await lockFolder(options.dataDir);
    process.send((await Promise.all([startPostgres(options), startTemporal(options)])).map(({ port }) => port));
    process.on('disconnect', () => process.exit());`;
  const parent = spawn(process.execPath, ['--input-type=module', '--eval', script, dataDir], {
    cwd: folder,
    stdio: ['ignore', 'inherit', 'inherit', 'ipc'],
  });
  cleanups.push(() => parent.kill('SIGKILL'));
  const [ports] = await once(parent, 'message');
  return { parent, ports: ports as [number, number] };
}

describe('local servers', () => {
  it('keep their data across a restart, inside a folder closed to other users', async () => {
    const [postgres, temporal] = await Promise.all([postgresOn(), temporalOn()]);
    await query(postgres.url, `CREATE TABLE kept AS SELECT 'é·' AS word`);
    await withClient(temporal.address, ({ workflow }) =>
      workflow.start('Any', { workflowId: 'kept', taskQueue: 'q' }),
    );
    await Promise.all([postgres.stop(), temporal.stop()]);

    await Promise.all([postgresOn(postgres.port), temporalOn(temporal.port)]);

    expect(await query(postgres.url, 'SELECT word, length(word) FROM kept')).toEqual([
      { word: 'é·', length: 2 },
    ]);
    const kept = await withClient(temporal.address, ({ workflow }) => workflow.getHandle('kept').describe());
    expect(kept.status.name).toBe('RUNNING');
    expect((await stat(folder)).mode & 0o777).toBe(0o700);
    expect((await stat(join(dataDir, 'postgres.password'))).mode & 0o777).toBe(0o600);
  });

  it('stop when their parent is killed, and the next start takes over', async () => {
    const { parent, ports } = await startParent();
    await expect(lockFolder(dataDir, 0)).rejects.toThrow(`${dataDir} is in use`);

    parent.kill('SIGKILL');

    await eventually(async () => expect(await Promise.all(ports.map(isListening))).toEqual([false, false]));
    const [release] = await Promise.all([lockFolder(dataDir), postgresOn(ports[0]), temporalOn(ports[1])]);
    await release();
  });

  it('recover from a first start that was cut short', async () => {
    await mkdir(join(dataDir, 'postgres-unfinished-x', 'cluster'), { recursive: true });
    await writeFile(join(dataDir, 'temporal.db'), 'half a schema');
    await writeFile(join(dataDir, 'temporal.db.unfinished'), '');

    await Promise.all([postgresOn(), temporalOn()]);

    expect((await readdir(dataDir)).filter((name) => name.includes('unfinished'))).toEqual([]);
  });

  it("recover from a killed postmaster whose pid is now another process's, and leave that process alone", async () => {
    const postgres = await postgresOn();
    process.kill(postgres.pid, 'SIGKILL');
    await postgres.exited;
    const pidFile = join(dataDir, 'postgres-data', 'postmaster.pid');
    const { uid, gid } = await stat(pidFile);
    const stranger = spawn('sleep', ['90'], process.getuid?.() === 0 ? { uid, gid } : {});
    cleanups.push(() => stranger.kill());
    await writeFile(pidFile, (await readFile(pidFile, 'utf8')).replace(/^\d+/, String(stranger.pid)));

    await postgresOn(postgres.port);

    expect([stranger.exitCode, stranger.signalCode]).toEqual([null, null]);
  });

  it('name a port that is in use', async () => {
    const squatter = createServer().listen(0, '127.0.0.1');
    cleanups.push(() => squatter.close());
    await once(squatter, 'listening');
    const { port } = squatter.address() as AddressInfo;

    const starts = [postgresOn(port), temporalOn(port), startTemporal({ dataDir, env, uiPort: port })];

    await Promise.all(starts.map((start) => expect(start).rejects.toThrow(`Port ${port} is in use`)));
  });

  it("report a failed start in the server's own words", async () => {
    const start = startPostgres({ dataDir, env, settings: { no_such_setting: '1' } });

    await expect(start).rejects.toThrow(LocalError);
    await expect(start).rejects.toThrow('no_such_setting');
  });
});

describe('with nothing to install with', () => {
  const bare = () => ({ PATH: folder, HOME: folder });

  it('says how to get Temporal, and why the download failed', async () => {
    const download = () => Promise.reject(new Error('the download failed'));
    const sources = [temporalOnMachine, fromCondaForge('temporalio-cli', '0', 'temporal'), download];

    await expect(findTemporal({ env: bare() }, sources)).rejects.toThrow(
      /brew install temporal.*micromamba, mamba or conda.*the download failed/s,
    );
  });

  it('says which PostgreSQL the data needs', async () => {
    await mkdir(join(dataDir, 'postgres-data'), { recursive: true });
    await writeFile(join(dataDir, 'postgres-data', 'PG_VERSION'), '99\n');

    await expect(startPostgres({ dataDir, env: bare() })).rejects.toThrow(
      /PostgreSQL 99, which made .*apt-get install postgresql-99/s,
    );
  });
});
