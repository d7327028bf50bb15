import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { pipeline } from 'node:stream/promises';

/** A stretch of network before a loopback port, which can be broken for those who connect through it. */
export class TcpProxy {
  private readonly server = createServer({ noDelay: true }, (client) => void this.carry(client));
  private readonly clients = new Set<Socket>();
  private readonly forgotten = new WeakSet<Socket>();
  private isRefusing = false;
  private passable = Promise.resolve();
  private reopen?: () => void;

  constructor(private readonly targetPort: number) {}

  /** Returns the port to connect to. */
  async listen(port = 0): Promise<number> {
    await once(this.server.listen(port, '127.0.0.1'), 'listening');
    return (this.server.address() as AddressInfo).port;
  }

  /** Resets every connection, and each new one. */
  refuse(): void {
    this.isRefusing = true;
    for (const client of this.clients) client.resetAndDestroy();
  }

  /** Keeps connections open, and passes nothing on. What was sent arrives after `mend`, as TCP would resend it. */
  blackHole(): void {
    this.passable = new Promise((resolve) => (this.reopen = resolve));
  }

  /** Passes nothing more on the connections that are open, and tells neither end. New ones work. */
  forget(): void {
    for (const client of this.clients) this.forgotten.add(client);
  }

  mend(): void {
    this.isRefusing = false;
    this.reopen?.();
  }

  async close(): Promise<void> {
    this.mend();
    this.refuse();
    await once(this.server.close(), 'close');
  }

  private async carry(client: Socket): Promise<void> {
    if (this.isRefusing) return void client.resetAndDestroy();
    const target = connect({ port: this.targetPort, host: '127.0.0.1', noDelay: true });
    const gate = (source: AsyncIterable<Buffer>) => this.whenPassable(source, client);
    this.clients.add(client);
    // A pipeline that fails destroys both sockets, which is how each end learns of the other's loss.
    await Promise.allSettled([pipeline(client, gate, target), pipeline(target, gate, client)]);
    this.clients.delete(client);
  }

  private async *whenPassable(source: AsyncIterable<Buffer>, client: Socket): AsyncIterable<Buffer> {
    for await (const chunk of source) {
      await this.passable;
      if (!this.forgotten.has(client)) yield chunk;
    }
    await this.passable;
  }
}
