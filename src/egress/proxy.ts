import { once } from 'node:events';
import { ClientRequest, type IncomingMessage } from 'node:http';
import { isIPv6, type Socket } from 'node:net';
import { setDeadline } from './freezes.js';
import { hostOf } from './url-policy.js';

const CONTROL_MS = 2_000;

/** The proxy is down. That is our own fault, so it uses up no attempt and does not count against the receiver. */
export class ProxyError extends Error {
  override readonly name = 'ProxyError';
}

/** The proxy could not connect to an address. Whose fault that is depends on whether it can connect to other hosts. */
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

/** The operator's HTTP proxy. It is given only checked addresses, and sees only TLS traffic. */
export class EgressProxy {
  constructor(private readonly url: URL) {}

  /**
   * A timeout may be the proxy's fault or the receiver's. This sends a request to the proxy itself, and any status
   * shows that the proxy is up.
   */
  async answersControlQuestion(): Promise<boolean> {
    const late = new AbortController();
    const cancelDeadline = setDeadline(() => late.abort(), CONTROL_MS);
    const answer = await this.ask('OPTIONS', '*', late.signal).catch(() => undefined);
    cancelDeadline();
    answer?.[0].destroy();
    return answer !== undefined;
  }

  /** A tunnel to one address. */
  readonly connect = async (address: string, port: number, signal: AbortSignal): Promise<Socket> => {
    const authority = `${isIPv6(address) ? `[${address}]` : address}:${port}`;
    const [{ statusCode = 0 }, socket] = await this.ask('CONNECT', authority, signal).catch(
      (cause: unknown) => {
        const { syscall, errors } = cause as NodeJS.ErrnoException & Partial<AggregateError>;
        const isUnreached = errors !== undefined || syscall === 'connect' || syscall === 'getaddrinfo';
        throw isUnreached ? new ProxyError('The egress proxy cannot be reached', { cause }) : cause;
      },
    );
    if (statusCode >= 200 && statusCode < 300) return socket;

    socket.destroy();
    if (statusCode < 500) throw new ProxyRefusal(statusCode);
    throw receiverError(statusCode === 504 ? 'ETIMEDOUT' : 'ECONNREFUSED');
  };

  /** `signal` aborts only the wait for the answer. It does not close the resulting tunnel. */
  private async ask(
    method: 'CONNECT' | 'OPTIONS',
    path: string,
    signal: AbortSignal,
  ): Promise<[IncomingMessage, Socket]> {
    const { port, username, password } = this.url;
    const credentials = Buffer.from([username, password].map(decodeURIComponent).join(':')).toString(
      'base64',
    );
    const headers = {
      ...(method === 'CONNECT' && { Host: path }),
      ...(username && { 'Proxy-Authorization': `Basic ${credentials}` }),
    };
    const request = new ClientRequest({
      host: hostOf(this.url),
      port,
      method,
      path,
      headers,
      agent: false,
    }).end();
    try {
      return (await once(request, method === 'CONNECT' ? 'connect' : 'response', { signal })) as [
        IncomingMessage,
        Socket,
      ];
    } catch (error) {
      request.on('error', () => undefined).destroy();
      throw error;
    }
  }
}
