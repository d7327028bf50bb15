import { once } from 'node:events';
import { type ClientRequest, type IncomingMessage, request } from 'node:http';
import { isIPv6, type Socket } from 'node:net';
import { hostOf } from './url-policy.js';

const CONTROL_MS = 2_000;

/** The proxy is down. That is our own fault: it uses up no attempt, and says nothing of the receiver. */
export class ProxyError extends Error {
  override readonly name = 'ProxyError';
}

/** The proxy would not connect to an address. Whose fault that is depends on whether it connects to others. */
export class ProxyRefusal extends Error {
  override readonly name = 'ProxyRefusal';
  readonly wantsCredentials: boolean;

  constructor(status: number) {
    super(`The egress proxy answered ${status}. Check its password and rules.`);
    // Tinyproxy answers a wrong password with 401.
    this.wantsCredentials = status === 407 || status === 401;
  }
}

const receiverError = (code: string): Error =>
  Object.assign(new Error('The proxy could not connect'), { code });

/** The operator's HTTP proxy. It is told only addresses that have been checked, and sees only TLS. */
export class EgressProxy {
  private control?: Promise<void>;

  constructor(private readonly url: URL) {}

  /**
   * A tunnel to the first address that accepts. Each but the last gets `dialMs` to do so. It throws a `ProxyRefusal`
   * only if every address was refused.
   */
  async tunnel(addresses: string[], port: number, dialMs: number, timeoutMs: number): Promise<Socket> {
    let failure: Error | undefined;
    const refusals: ProxyRefusal[] = [];
    for (const address of addresses) {
      try {
        return await this.connect(address, port, address === addresses.at(-1) ? timeoutMs : dialMs);
      } catch (error) {
        if (error instanceof ProxyError) throw error;
        if (error instanceof ProxyRefusal) refusals.push(error);
        else failure = error as Error;
      }
    }
    throw failure ?? refusals.reduce((kept, refusal) => (kept.wantsCredentials ? kept : refusal));
  }

  /**
   * Silence may be the proxy's or the receiver's. So this asks the proxy about itself, which names no host, and throws
   * unless it answers, with whatever status.
   */
  assertUp(): Promise<void> {
    return (this.control ??= once(this.send('OPTIONS', '*', CONTROL_MS), 'response')
      .then(
        ([reply]) => void (reply as IncomingMessage).destroy(),
        (cause: unknown) => Promise.reject(new ProxyError('The egress proxy does not answer', { cause })),
      )
      .finally(() => (this.control = undefined)));
  }

  /** A tunnel to one address. */
  async connect(address: string, port: number, timeoutMs: number): Promise<Socket> {
    const authority = `${isIPv6(address) ? `[${address}]` : address}:${port}`;
    const [{ statusCode = 0 }, socket] = (await once(
      this.send('CONNECT', authority, timeoutMs),
      'connect',
    ).catch((cause: unknown) => {
      const { syscall, errors, name } = cause as NodeJS.ErrnoException & Partial<AggregateError>;
      const isUnreached = errors !== undefined || syscall === 'connect' || syscall === 'getaddrinfo';
      if (isUnreached) throw new ProxyError('The egress proxy cannot be reached', { cause });
      throw name === 'AbortError' ? receiverError('ETIMEDOUT') : cause;
    })) as [IncomingMessage, Socket];
    if (statusCode >= 200 && statusCode < 300) return socket;

    socket.destroy();
    if (statusCode < 500) throw new ProxyRefusal(statusCode);
    throw receiverError(statusCode === 504 ? 'ETIMEDOUT' : 'ECONNREFUSED');
  }

  private send(method: 'CONNECT' | 'OPTIONS', path: string, timeoutMs: number): ClientRequest {
    const { port, username, password } = this.url;
    const credentials = Buffer.from([username, password].map(decodeURIComponent).join(':')).toString(
      'base64',
    );
    const headers = {
      ...(method === 'CONNECT' && { Host: path }),
      ...(username && { 'Proxy-Authorization': `Basic ${credentials}` }),
    };
    // A signal that aborted later would end the tunnel too.
    const late = new AbortController();
    const timer = setTimeout(() => late.abort(), timeoutMs);
    return request({ host: hostOf(this.url), port, method, path, headers, agent: false, signal: late.signal })
      .once('close', () => clearTimeout(timer))
      .end();
  }
}
