import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import { setDeadline } from './freezes.js';
import { ProxyError, ProxyRefusal } from './proxy.js';

/** How long an address has to itself before the next is tried beside it. */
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

/** A proxy's refusal counts only if every address was refused, since a dead address says more. */
function faultAmong(errors: unknown[]): Error {
  const refusals = errors.filter((error) => error instanceof ProxyRefusal);
  const others = errors.filter((error) => !(error instanceof ProxyRefusal));
  if (others.length > 0)
    return others.find((error) => error instanceof ProxyError) ?? new AggregateError(others);
  return refusals.reduce((kept, refusal) => (kept.wantsCredentials ? kept : refusal));
}

/**
 * A connection to whichever address accepts first. They race as in RFC 8305, and each has until `timeoutMs` is over.
 * Node's own `autoSelectFamily` gives an address up when it tries the next, and so fails a server that is slow to accept.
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
