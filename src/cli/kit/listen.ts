import type { AddressInfo } from 'node:net';
import { stopRequested } from '../cleanup.js';
import { listenError } from '../listen-error.js';
import type { Environment } from '../settings.js';
import { UsageError } from '../user-error.js';
import { startLocalReceiver } from './local-receiver.js';
import { printable } from './printable.js';
import { faultOfSecret, givenSecrets } from './secrets.js';

export interface ListenOptions {
  port: number;
  status: number;
  secret?: string[];
  showOutput?: boolean;
}

const HOST = '127.0.0.1';

function hideOutput(key: string, value: unknown): unknown {
  return key === 'output' && value ? '(hidden: --show-output prints it)' : value;
}

/** Events go to standard output, one line of JSON each, and all else to standard error. */
export async function listenCommand(options: ListenOptions, env: Environment): Promise<void> {
  const { port, status, showOutput } = options;
  const secrets = givenSecrets(options.secret, env).map((secret) => secret.trim());
  const fault = secrets.map(faultOfSecret).find(Boolean);
  if (fault) throw new UsageError(fault);

  const server = await startLocalReceiver({
    host: HOST,
    port,
    secrets: () => secrets,
    onRefusal: (why) => console.error(`Refused a request. ${why}`),
    onEvent: (event) => {
      console.error(`Verified an event at ${new Date().toLocaleTimeString()}, and answered ${status}.`);
      console.log(printable(event, showOutput ? undefined : hideOutput));
      return status;
    },
  }).catch((error: unknown) => {
    throw listenError(error, { host: HOST, port, setting: '--port' });
  });
  const stopping = stopRequested();
  console.error(`Listening at http://${HOST}:${(server.address() as AddressInfo).port}/. Ctrl-C stops it.`);
  await stopping;
}
