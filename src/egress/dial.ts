import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import { setDeadline } from './freezes.js';
import { ProxyError, ProxyRefusal } from './proxy.js';

/** How long one address is tried alone before the next is tried in parallel. */
const HEAD_START_MS = 500;

export interface Route {
  addresses: string[];
  port: number;
  timeoutMs: number;
}

/** Opens one connection, unless `signal` is aborted first. */
export type Connect = (address: string, port: number, signal: AbortSignal) => Promise<Socket>;

export const connectDirectly: Connect = async (host, port, signal) => {
  const socket = connect({ host, port, noDelay: true });
  await once(socket, 'connect', { signal }).catch((error: unknown) => {
    socket.destroy();
    throw error;
  });
  return socket;
};

/** Reports a proxy's refusal only if every address was refused, because a dead address is the more useful error. */
function faultAmong(errors: unknown[]): Error {
  const refusals = errors.filter((error) => error instanceof ProxyRefusal);
  const others = errors.filter((error) => !(error instanceof ProxyRefusal));
  if (others.length > 0)
    return others.find((error) => error instanceof ProxyError) ?? new AggregateError(others);
  return refusals.reduce((kept, refusal) => (kept.wantsCredentials ? kept : refusal));
}

/**
 * Connects to whichever address accepts first. The addresses race as in RFC 8305, and each may use the whole timeout.
 * Node's `autoSelectFamily` abandons an address when it tries the next, which fails a server that is slow to accept.
 */
export function dial(
  { addresses, port, timeoutMs }: Route,
  connectTo: Connect,
  closing: AbortSignal,
): Promise<Socket> {
  const [untried, errors, race] = [[...addresses], [] as unknown[], new AbortController()];

  return new Promise((resolve, reject) => {
    let headStart: NodeJS.Timeout | undefined;
    const cancelDeadline = setDeadline(giveUp, timeoutMs);
    closing.addEventListener('abort', giveUp);

    function end(): void {
      clearTimeout(headStart);
      cancelDeadline();
      closing.removeEventListener('abort', giveUp);
      race.abort();
    }
    function giveUp(): void {
      reject(Object.assign(new Error('No address accepted in time'), { code: 'ETIMEDOUT' }));
      end();
    }
    function accepted(socket: Socket): void {
      if (race.signal.aborted) socket.destroy();
      resolve(socket);
      end();
    }
    function failed(error: unknown): void {
      if (race.signal.aborted) return;
      if (errors.push(error) < addresses.length) {
        tryNext();
        return;
      }
      reject(faultAmong(errors));
      end();
    }
    function tryNext(): void {
      clearTimeout(headStart);
      const address = untried.shift();
      if (address === undefined) return;
      headStart = setTimeout(tryNext, HEAD_START_MS);
      connectTo(address, port, race.signal).then(accepted, failed);
    }
    tryNext();
  });
}
