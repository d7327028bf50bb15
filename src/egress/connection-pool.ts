import http from 'node:http';
import https from 'node:https';
import { isIP, type LookupFunction, type Socket } from 'node:net';
import { createSecureContext } from 'node:tls';
import type { EgressProxy } from './proxy.js';
import { hostOf } from './url-policy.js';

const IDLE_TIMEOUT_MS = 15_000;
const MAX_IDLE_PER_TARGET = 64;
const MAX_IDLE_PER_AGENT = 512;
const MAX_TLS_SESSIONS = 1000;
const MAX_HEAD_BYTES = 128 * 1024;

// The bounds of the time that an address gets to accept before the next is tried.
const MIN_DIAL_MS = 500;
const MAX_DIAL_MS = 2500;

/** A URL, and the only addresses that a request for it may connect to. There is at least one. */
export interface Target {
  url: URL;
  addresses: string[];
}

interface PinnedOptions extends https.RequestOptions {
  poolKey?: string;
  addresses?: string[];
  autoSelectFamily?: boolean;
  autoSelectFamilyAttemptTimeout?: number;
}

/**
 * Keeps connections and TLS sessions for reuse. Both are filed under the origin and the whole set of checked
 * addresses, so a request never gets a socket to an address outside its own set.
 */
export class ConnectionPool {
  private readonly plain: http.Agent;
  private readonly secure: https.Agent;

  constructor(
    private readonly sendTimeoutMs: number,
    ca?: string,
    proxy?: EgressProxy,
  ) {
    const keepAlive = { keepAlive: true, timeout: IDLE_TIMEOUT_MS, maxFreeSockets: MAX_IDLE_PER_TARGET };
    this.plain = new http.Agent(keepAlive);
    this.secure = new https.Agent({
      ...keepAlive,
      secureContext: createSecureContext({ ca }),
      // Said aloud, so that a server with only HTTP/2 refuses in a way that names the cause.
      ALPNProtocols: ['http/1.1'],
      maxCachedSessions: MAX_TLS_SESSIONS,
      // Explicit, so that NODE_TLS_REJECT_UNAUTHORIZED cannot turn verification off.
      rejectUnauthorized: true,
    });
    for (const agent of [this.plain, this.secure]) {
      agent.getName = (options?: PinnedOptions) => options?.poolKey ?? '';
      agent.on('free', () => trimIdle(agent));
      if (proxy) this.tunnelThrough(proxy, agent);
    }
  }

  /** Starts a POST, on an idle connection if the target has one. The caller ends it. */
  open(target: Target, headers: http.OutgoingHttpHeaders): http.ClientRequest {
    const { url, addresses } = target;
    const host = hostOf(url);
    const dialMs = Math.floor(this.sendTimeoutMs / addresses.length);
    const options: PinnedOptions = {
      method: 'POST',
      headers: { ...headers, Host: url.host },
      agent: this.agentFor(url),
      poolKey: poolKey(target),
      addresses,
      lookup: lookupAmong(addresses),
      autoSelectFamily: true,
      autoSelectFamilyAttemptTimeout: Math.min(Math.max(dialMs, MIN_DIAL_MS), MAX_DIAL_MS),
      // SNI never carries an IP address (RFC 6066).
      servername: isIP(host) ? '' : host,
      // Only the status counts, so a receiver is not failed for untidy headers.
      insecureHTTPParser: true,
      maxHeaderSize: MAX_HEAD_BYTES,
    };
    return (url.protocol === 'https:' ? https : http).request(url, options);
  }

  /** Closes the target's idle connections, so that an `open` in the same tick makes a new one. */
  discardIdle(target: Target): void {
    for (const socket of this.agentFor(target.url).freeSockets[poolKey(target)] ?? []) socket.destroy();
  }

  /** Closes every connection, busy ones too. */
  close(): void {
    this.plain.destroy();
    this.secure.destroy();
  }

  /** Makes the agent's connections inside tunnels. TLS is still between us and the receiver. */
  private tunnelThrough(proxy: EgressProxy, agent: http.Agent): void {
    const secure = agent.createConnection.bind(agent);
    agent.createConnection = (options: PinnedOptions, done) => {
      const { addresses = [], port, autoSelectFamilyAttemptTimeout: dialMs = 0 } = options;
      proxy
        .tunnel(addresses, Number(port), dialMs, this.sendTimeoutMs)
        .then((socket) => (agent === this.secure ? secure({ ...options, socket } as PinnedOptions) : socket))
        .then(
          (socket) => done?.(null, socket as Socket),
          (error: unknown) => done?.(error as Error, undefined as never),
        );
      return undefined;
    };
  }

  private agentFor(url: URL): http.Agent {
    return url.protocol === 'https:' ? this.secure : this.plain;
  }
}

function poolKey({ url, addresses }: Target): string {
  return [url.origin, ...addresses.toSorted()].join(' ');
}

/** Stands in for DNS. It answers later, as DNS would: a TLS socket is not ready to fail while it is being made. */
function lookupAmong(addresses: string[]): LookupFunction {
  const all = addresses.map((address) => ({ address, family: isIP(address) }));
  return (_host, options, callback) => {
    if (options.all) process.nextTick(callback, null, all);
    else process.nextTick(callback, null, all[0]?.address, all[0]?.family);
  };
}

/** Node bounds idle sockets only per key. This bounds their total, at the cost of the longest-filed key. */
function trimIdle(agent: http.Agent): void {
  const idle = Object.values(agent.freeSockets)
    .flatMap((sockets): Socket[] => sockets ?? [])
    .filter((socket) => !socket.destroyed);
  if (idle.length > MAX_IDLE_PER_AGENT) idle[0]?.destroy();
}
