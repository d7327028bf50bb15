import { once } from 'node:events';
import { createServer } from 'node:net';
import { resolve } from 'node:path';
import pretty from 'pino-pretty';
import { lockFolder } from '../../local/folder-lock.js';
import { createLogger } from '../../telemetry/logger.js';
import { stopRequested } from '#receiver/cli/process.js';
import { Cleanup } from '../cleanup.js';
import { listenError } from '#receiver/cli/listen-error.js';
import { startService } from '../service.js';
import { type Environment, filledIn, readSettings, type Settings } from '../settings.js';
import { banner } from './banner.js';
import { makePrivateFolder } from './data-folder.js';
import { DemoApi } from './demo-api.js';
import { startDemoTraffic } from './demo-traffic.js';
import { Demo } from './demo.js';
import { startServers } from './servers.js';
import { type DevState, loadState, saveState } from './state.js';

export interface DevOptions {
  dataDir: string;
  port?: number;
  strict?: boolean;
  demo?: boolean;
}

export async function devCommand(options: DevOptions, env: Environment): Promise<void> {
  const cleanup = new Cleanup();
  try {
    await Promise.race([stopRequested(), run(options, filledIn(env), cleanup)]);
    console.log('\nStopping…');
  } finally {
    await cleanup.run();
  }
}

/** Never resolves. It rejects when something fails. */
async function run(options: DevOptions, givenEnv: Record<string, string>, cleanup: Cleanup): Promise<void> {
  const dataDir = resolve(options.dataDir);
  await makePrivateFolder(dataDir);
  cleanup.add(await lockFolder(dataDir));
  const state = await loadState(dataDir);
  const env = devEnvironment(options, givenEnv, state);
  // The servers take seconds to start, so a wrong setting or a busy port is reported first.
  await assertPortIsFree(readSettings({ DATABASE_URL: 'postgres://', ...env }));

  const servers = await startServers(dataDir, env, cleanup);
  const settings = readSettings({ ...env, ...servers.env });
  const log = createLogger(
    settings.logLevel,
    withoutRequests(pretty({ singleLine: true, sync: true, ignore: 'pid,hostname' })),
  );
  const service = await startService('all', settings, log);
  cleanup.add(service.stop);

  async function showDemo(): Promise<void> {
    const api = new DemoApi(service.url, settings.tokens.platform[0] ?? '');
    const demo = new Demo(api, state);
    await demo.ensureKey();
    const isNew = settings.egress.allowLoopback && (await demo.ensureReceiver());
    await saveState(dataDir, state);
    if (isNew) await demo.deliverSample();
    demo.isQuiet = options.demo === true;
    if (options.demo) await startDemoTraffic(api);
    console.log(
      banner({ url: service.url, settingsLink: await demo.settingsLink(), dataDir, settings, state }),
    );
  }
  await Promise.all([showDemo(), servers.failed, service.failed]);
}

function devEnvironment(
  options: DevOptions,
  env: Record<string, string>,
  state: DevState,
): Record<string, string> {
  return {
    OLESA_PLATFORM_TOKEN: state.platformToken,
    OLESA_OPERATOR_TOKEN: state.operatorToken,
    OLESA_ENCRYPTION_KEYS: state.encryptionKey,
    OLESA_UNSAFE_ALLOW_LOOPBACK: 'true',
    // In the demo, retries come within seconds, and attempts do not fill the screen.
    ...(options.demo && { OLESA_RETRY_INITIAL_MS: '2000', OLESA_LOG_LEVEL: 'warn' }),
    ...env,
    ...(options.port !== undefined && { PORT: String(options.port) }),
    ...(options.strict && { OLESA_UNSAFE_ALLOW_LOOPBACK: 'false' }),
  };
}

/** Drops request logs. The settings page polls every few seconds, which would push the banner off the screen. */
function withoutRequests(screen: { write: (line: string) => void }): typeof screen {
  return { write: (line) => line.includes('"msg":"request"') || screen.write(line) };
}

async function assertPortIsFree({ host, port }: Settings): Promise<void> {
  const server = createServer().listen(port, host);
  await once(server, 'listening').catch((error: unknown) => {
    throw listenError(error, { host, port, setting: '--port' });
  });
  await once(server.close(), 'close');
}
