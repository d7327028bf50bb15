import { once } from 'node:events';
import { createServer } from 'node:http';
import { type AddressInfo, connect } from 'node:net';
import type { Duplex } from 'node:stream';

/** The service's way out: an HTTP proxy that tunnels only to the listeners that it was told of. */
export class EgressProxy {
  /** Without a route it still answers, but makes no new tunnel. */
  hasRoute = true;
  private readonly server = createServer((_request, response) => response.writeHead(405).end());
  private readonly targets = new Map<string, { host: string; port: number }>();
  private readonly clients = new Set<Duplex>();

  /** Returns its URL. */
  async listen(): Promise<string> {
    this.server.on('connect', ({ url = '' }, client) => this.tunnel(url, client));
    await once(this.server.listen(0, '127.0.0.1'), 'listening');
    return `http://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
  }

  allow(host: string, port: number): void {
    this.targets.set(`${host}:${port}`, { host, port });
  }

  async close(): Promise<void> {
    for (const client of this.clients) client.destroy();
    await once(this.server.close(), 'close');
  }

  private tunnel(authority: string, client: Duplex): void {
    this.clients.add(client);
    client.on('error', () => client.destroy()).once('close', () => this.clients.delete(client));
    const address = this.targets.get(authority);
    if (!address) return void client.end('HTTP/1.1 403 Forbidden\r\n\r\n');
    if (!this.hasRoute) return void client.end('HTTP/1.1 503 Network is unreachable\r\n\r\n');

    const target = connect({ ...address, noDelay: true }, () => {
      client.write('HTTP/1.1 200 Connection established\r\n\r\n');
      client.pipe(target).pipe(client);
    });
    target.on('error', () => client.destroy());
    client.once('close', () => target.destroy());
  }
}
