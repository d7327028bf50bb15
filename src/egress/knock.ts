import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import type { Target } from './connection-pool.js';
import { hintOfError } from './error-hints.js';
import type { EgressProxy } from './proxy.js';

/** For all of a host's addresses. It is long enough for a lost SYN to be sent again. */
const KNOCK_MS = 2_000;
const MIN_DIAL_MS = 500;

/** Whether one of the target's addresses accepts a connection, which is closed with nothing sent. Our own faults are thrown. */
export async function knock({ url, addresses }: Target, proxy?: EgressProxy): Promise<boolean> {
  const port = Number(url.port || (url.protocol === 'https:' ? 443 : 80));
  const deadline = performance.now() + KNOCK_MS;

  for (const [index, address] of addresses.entries()) {
    const leftMs = deadline - performance.now();
    if (leftMs <= 0) break;
    const dialMs = Math.ceil(Math.min(leftMs, Math.max(leftMs / (addresses.length - index), MIN_DIAL_MS)));
    try {
      const socket = await (proxy ? proxy.connect(address, port, dialMs) : dial(address, port, dialMs));
      socket.destroy();
      return true;
    } catch (error) {
      if (hintOfError(error as Error, 'connect') === undefined) throw error;
    }
  }
  return false;
}

async function dial(host: string, port: number, timeoutMs: number): Promise<Socket> {
  const socket = connect({ host, port, signal: AbortSignal.timeout(timeoutMs) });
  await once(socket, 'connect');
  return socket;
}
