import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type Env, Program } from './process.js';

const ENTER = 'ip link set lo up && ip address add "$0" dev lo && exec "$@"';

/** Inside the namespace: passes the host's port 5432 on to a Unix socket, and runs `migrate`. */
const INSIDE = `
  const [host, path] = process.argv.slice(1);
  const net = require('node:net');
  net.createServer((near) => require('node:stream').pipeline(near, net.connect(path), near, () => {}))
    .listen(5432, host, () => require('node:child_process')
      .spawn(process.execPath, ['dist/cli/main.js', 'migrate'], { stdio: 'inherit' })
      .on('exit', (code) => process.exit(code)));`;

interface Outcome {
  code: number | null;
  output: string;
  connections: number;
  /** Whether a start-up message could be read on the wire. */
  sawPlainText: boolean;
}

/**
 * Runs `migrate` in a network namespace of its own, where the test's database at `url` appears at an address that
 * is not loopback. The namespace has no route out.
 */
export async function migrateFromAfar(
  url: string,
  {
    env = {},
    host = '192.0.2.1',
    dropsFirst = false,
  }: { env?: Env; host?: string; dropsFirst?: boolean } = {},
): Promise<Outcome> {
  const folder = await mkdtemp(join(tmpdir(), 'olesa-afar-'));
  const path = join(folder, 'wire');
  const real = new URL(url);
  const wire = { connections: 0, sawPlainText: false };
  const relay = createServer((near) => {
    if (++wire.connections === 1 && dropsFirst) return void near.destroy();
    const far = connect(Number(real.port), real.hostname);
    near.on('error', () => far.destroy());
    far.on('error', () => near.destroy());
    near.pipe(far).pipe(near);
    near.on('data', (bytes) => (wire.sawPlainText ||= bytes.includes('application_name')));
  });
  await once(relay.listen(path), 'listening');

  const args = ['-rn', 'sh', '-c', ENTER, host, process.execPath, '--eval', INSIDE, host, path];
  const DATABASE_URL = url.replace(real.host, host);
  const program = new Program('unshare', args, { HOME: folder, DATABASE_URL, ...env });
  const code = await program.exited;
  relay.close();
  await rm(folder, { recursive: true, force: true });
  return { code, output: program.output, ...wire };
}
