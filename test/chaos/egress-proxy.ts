import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders } from 'node:http';
import { type AddressInfo, connect, type Socket } from 'node:net';
import type { Duplex } from 'node:stream';

function userIn(headers: IncomingHttpHeaders): string {
  const [, credentials = ''] = (headers['proxy-authorization'] ?? '').split(' ');
  return Buffer.from(credentials, 'base64').toString().split(':')[0]!;
}

/** The service's egress: an HTTP proxy that tunnels only to the allowed listeners. */
export class EgressProxy {
  /** Without a route it still answers, but makes no new tunnel. */
  hasRoute = true;
  /** How many tunnels have found their listener closed. */
  refusals = 0;
  private readonly server = createServer((_request, response) => response.writeHead(405).end());
  private readonly targets = new Map<string, { host: string; port: number }>();
  private readonly clients = new Set<Duplex>();
  /** The user name of each open tunnel, by the ports at its two ends. */
  private readonly users = new Map<string, string>();

  async listen(): Promise<void> {
    this.server.on('connect', ({ url = '', headers }, client) => this.tunnel(url, client, userIn(headers)));
    await once(this.server.listen(0, '127.0.0.1'), 'listening');
  }

  /** Any user name is accepted. It only tells the senders apart. */
  urlFor(user: string): string {
    return `http://${user}:unchecked@127.0.0.1:${(this.server.address() as AddressInfo).port}`;
  }

  /** The user name of the tunnel through which a receiver's connection came. */
  userOf({ localPort, remotePort }: Socket): string | undefined {
    return this.users.get(`${remotePort}-${localPort}`);
  }

  allow(host: string, port: number): void {
    this.targets.set(`${host}:${port}`, { host, port });
  }

  async close(): Promise<void> {
    for (const client of this.clients) client.destroy();
    await once(this.server.close(), 'close');
  }

  private tunnel(authority: string, client: Duplex, user: string): void {
    this.clients.add(client);
    client.on('error', () => client.destroy()).once('close', () => this.clients.delete(client));
    const address = this.targets.get(authority);
    if (!address) return void client.end('HTTP/1.1 403 Forbidden\r\n\r\n');
    if (!this.hasRoute) return void client.end('HTTP/1.1 503 Network is unreachable\r\n\r\n');

    const target = connect({ ...address, noDelay: true }, () => {
      const ports = `${target.localPort}-${address.port}`;
      this.users.set(ports, user);
      target.once('close', () => this.users.delete(ports));
      client.write('HTTP/1.1 200 Connection established\r\n\r\n');
      client.pipe(target).pipe(client);
    });
    target.on('error', ({ syscall }: NodeJS.ErrnoException) => {
      if (syscall !== 'connect') return void client.destroy();
      this.refusals += 1;
      client.end('HTTP/1.1 502 Bad Gateway\r\n\r\n');
    });
    client.once('close', () => target.destroy());
  }
}
