/** Real programs that operators put around the service. They are Debian's, and listen only on loopback. */
import { randomInt } from 'node:crypto';
import { chmod, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import getPort from 'get-port';
import { isListening } from '../../src/local/ports.js';
import { Program } from './process.js';
import { eventually } from './wait.js';

export interface Peer {
  port: number;
  program: Program;
  stop(): Promise<void>;
}

/** PgBouncer refuses to run as root. */
const UNPRIVILEGED = process.getuid?.() === 0 ? { uid: 65_534, gid: 65_534 } : {};

async function startPeer(
  command: string,
  args: string[],
  files: (port: number, folder: string) => Record<string, string>,
  wantedPort?: number,
): Promise<Peer> {
  const [port, folder] = [wantedPort ?? (await getPort()), await mkdtemp(join(tmpdir(), 'olesa-peer-'))];
  await chmod(folder, 0o777);
  for (const [name, text] of Object.entries(files(port, folder))) await writeFile(join(folder, name), text);
  const program = new Program(
    command,
    args,
    { PATH: `${process.env.PATH!}:/usr/sbin` },
    { cwd: folder, ...UNPRIVILEGED },
  );
  await eventually(async () => {
    if (!(await isListening(port))) throw new Error(`${command} is not listening:\n${program.output}`);
  });
  return {
    port,
    program,
    stop: () => program.stop().then(() => rm(folder, { recursive: true, force: true })),
  };
}

/** With its default settings but for the mode. `url` is `databaseUrl` by way of it. */
export async function startPgBouncer(databaseUrl: string, mode: 'session' | 'transaction') {
  const url = new URL(databaseUrl);
  const peer = await startPeer('pgbouncer', ['pgbouncer.ini'], (port) => ({
    users: `"${url.username}" "${url.password}"\n`,
    'pgbouncer.ini': `
[databases]
* = host=127.0.0.1 port=${url.port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = ${port}
unix_socket_dir =
auth_file = users
pool_mode = ${mode}
`,
  }));
  url.port = String(peer.port);
  return { ...peer, url: url.href };
}

/** It takes the user `olesa` with the password `secret`, and tunnels only to 127.0.0.x, by address. */
export function startTinyproxy(port?: number): Promise<Peer> {
  const files = (port: number, folder: string) => ({
    allowed: '^127\\.0\\.0\\.[0-9]*$\n',
    'tinyproxy.conf': `Listen 127.0.0.1\nPort ${port}\nTimeout 60\nBasicAuth olesa secret\nLogLevel Connect\nFilter "${folder}/allowed"\nFilterDefaultDeny Yes\n`,
  });
  return startPeer('tinyproxy', ['-d', '-c', 'tinyproxy.conf'], files, port);
}

/** It tunnels only to 127.0.0.x, or hands everything to a parent proxy on this port. */
export function startSquid(parentPort?: number): Promise<Peer> {
  const parent = parentPort
    ? `cache_peer 127.0.0.1 parent ${parentPort} 0 no-query no-digest login=olesa:secret\nnever_direct allow all`
    : '';
  const files = (port: number) => ({
    'squid.conf': `http_port 127.0.0.1:${port}\nacl ours dst 127.0.0.0/24\nhttp_access allow ours\nhttp_access deny all\n${parent}
      dns_nameservers 127.0.0.1\nvisible_hostname squid.test\npinger_enable off\nnetdb_filename none
      pid_filename none\naccess_log none\ncache_log /dev/null\ncache deny all\ncache_mem 0\nmax_filedescriptors 1024\n`,
  });
  return startPeer('squid', ['-N', '-n', `olesa${randomInt(1e9)}`, '-f', 'squid.conf'], files);
}

/** `http` is the inside of that block, whose server must listen on `port`. */
export function startNginx(port: number, http: string): Promise<Peer> {
  const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map(
    (kind) => `${kind}_temp_path ${kind};`,
  );
  const files = () => ({
    'nginx.conf': `daemon off; master_process off; pid nginx.pid; events {}
      http { access_log off; ${temporary.join(' ')} ${http} }`,
  });
  return startPeer('nginx', ['-p', '.', '-e', 'stderr', '-c', 'nginx.conf'], files, port);
}
