import { connect, createServer } from 'node:net';
import getPort from 'get-port';
import { codeOf, LocalError } from './local-error.js';
import { poll } from './poll.js';

export const LOOPBACK = '127.0.0.1';

/** Returns `wanted` once it is free, or any free port. Waits briefly, since a killed server may still hold its port. */
export async function choosePort(wanted: number | undefined, server: string): Promise<number> {
  if (wanted === undefined || wanted === 0) return getPort({ host: LOOPBACK });
  if (await poll(() => isFree(wanted), 2_000)) return wanted;
  throw new LocalError(`Port ${wanted} is in use, so ${server} cannot listen on it.`);
}

export function isListening(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const socket = connect(port, LOOPBACK, () => {
      socket.destroy();
      resolve(true);
    });
    socket.on('error', () => resolve(false));
  });
}

function isFree(port: number): Promise<boolean> {
  return new Promise((resolve, reject) => {
    const probe = createServer((socket) => socket.destroy());
    probe.on('error', (error) => (codeOf(error) === 'EADDRINUSE' ? resolve(false) : reject(error)));
    probe.listen(port, LOOPBACK, () => probe.close(() => resolve(true)));
  });
}
