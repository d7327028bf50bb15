/** Temporal's production server on PostgreSQL, with the Compose file's version, settings and set-up scripts. */
import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { mkdir, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import getPort from 'get-port';
import { load } from 'js-yaml';
import { cachePath, installOnce } from '../../src/local/cache.js';
import { isListening } from '../../src/local/ports.js';
import { findTemporal } from '../../src/local/temporal-binary.js';
import type { LocalTemporal } from '../../src/local/temporal.js';
import { sql } from './database.js';
import { Program } from './process.js';
import { eventually } from './wait.js';

const run = promisify(execFile);
const pathOf = (name: string) => fileURLToPath(new URL(`../../${name}`, import.meta.url));
const { services, configs } = load(readFileSync(pathOf('docker-compose.yml'), 'utf8')) as any;
const COMPOSE = services.temporal;
const configText = (name: string): string => configs[name].content.replaceAll('$$', '$');
const VERSION = COMPOSE.image.split(':')[1];
const DATABASES = ['temporal', 'temporal_visibility'];

/** Builds the server and its SQL tool from their Go module, once. */
async function built(): Promise<string> {
  const folder = cachePath(`temporal-server-${VERSION}`, process.env);
  await installOnce(folder, async () => {
    const download = await run('go', ['mod', 'download', '-json', `go.temporal.io/server@v${VERSION}`], {
      cwd: tmpdir(),
    });
    const [cwd, env] = [JSON.parse(download.stdout).Dir, { ...process.env, CGO_ENABLED: '0' }];
    await mkdir(folder);
    await run('go', ['build', '-o', folder, './cmd/server', './cmd/tools/sql'], { cwd, env });
    await symlink('sql', join(folder, 'temporal-sql-tool'));
    await symlink(join(cwd, 'schema'), join(folder, 'schema'));
  });
  return folder;
}

/** Below 32,768, since Temporal's schema keeps the members' ports in small integers. */
async function listeners(frontend?: number): Promise<Record<string, string>> {
  const names = ['FRONTEND', 'MATCHING', 'HISTORY', 'WORKER'].flatMap((name) => [
    `${name}_GRPC_PORT`,
    `${name}_MEMBERSHIP_PORT`,
  ]);
  const ports: Record<string, string> = {};
  const first = frontend ?? (await getPort({ port: [17_200, 17_300, 17_400, 17_500] }));
  for (const [n, name] of [...names, 'FRONTEND_HTTP_PORT'].entries()) ports[name] = String(first + n);
  return ports;
}

export async function startProductionTemporal(
  postgresUrl: string,
  { port, empty }: { port?: number; empty: boolean },
): Promise<LocalTemporal> {
  const [folder, binary, ports] = [
    await built(),
    await findTemporal({ env: process.env }),
    await listeners(port),
  ];
  const { username, password, port: SQL_PORT } = new URL(postgresUrl);
  const address = `127.0.0.1:${ports.FRONTEND_GRPC_PORT!}`;
  const script = (name: string, env: object) =>
    run('sh', ['-c', configText(name)], {
      env: { PATH: `${folder}:${dirname(binary)}:${process.env.PATH!}`, HOME: tmpdir(), ...env },
    });

  for (const name of empty ? DATABASES : []) {
    await sql(postgresUrl, `DROP DATABASE IF EXISTS ${name} WITH (FORCE)`);
    await sql(postgresUrl, `CREATE DATABASE ${name}`);
  }
  await script('temporal-schema.sh', {
    SQL_HOST: '127.0.0.1',
    SQL_PORT,
    SQL_USER: username,
    SQL_PASSWORD: password,
    SCHEMA: `${folder}/schema`,
  });

  const dynamicConfig = join(folder, 'dynamic-config.yaml');
  await writeFile(dynamicConfig, configText('temporal-dynamic-config.yaml'));
  const defaults = Object.entries<string>(COMPOSE.environment).map(([name, value]) => [
    name,
    value.replace(/\$\{\w+:-(.*)\}/, '$1'),
  ]);
  const server = new Program(join(folder, 'server'), ['--allow-no-auth', 'start'], {
    ...Object.fromEntries(defaults),
    ...ports,
    POSTGRES_SEEDS: '127.0.0.1',
    DB_PORT: SQL_PORT,
    POSTGRES_USER: username,
    POSTGRES_PWD: password,
    BIND_ON_IP: '127.0.0.1',
    DYNAMIC_CONFIG_FILE_PATH: dynamicConfig,
    TEMPORAL_VERSION_CHECK_DISABLED: '1',
    LOG_LEVEL: 'fatal',
  });
  await eventually(async () => {
    if (!(await isListening(Number(ports.FRONTEND_GRPC_PORT))))
      throw new Error(`Temporal is not listening:\n${server.output}`);
  });
  await script('temporal-namespace.sh', { TEMPORAL_ADDRESS: address, TEMPORAL_NAMESPACE: 'default' });

  const stop = () => server.stop().then(() => undefined);
  return {
    address,
    port: Number(ports.FRONTEND_GRPC_PORT),
    uiUrl: undefined,
    binary,
    pid: server.child.pid!,
    exited: server.exited.then(() => undefined),
    stop,
  };
}
