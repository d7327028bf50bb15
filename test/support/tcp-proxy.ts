import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { setTimeout } from 'node:timers/promises';

const MOST_CHUNKS_IN_FLIGHT = 1_024;

export interface TcpProxyOptions {
  /** Half of it is added in each direction. */
  roundTripMs?: number;
  /** Sees each chunk that the target sends. */
  onReply?: (chunk: Buffer) => void;
}

/** Passes each chunk on `ms` after it came. It reads ahead meanwhile, so the delays of chunks in a row do not add up. */
async function* delayed(source: AsyncIterable<Buffer>, ms: number): AsyncIterable<Buffer> {
  async function* inFlight() {
    for await (const chunk of source) yield { chunk, arrival: setTimeout(ms) };
  }
  for await (const { chunk, arrival } of Readable.from(inFlight(), {
    highWaterMark: MOST_CHUNKS_IN_FLIGHT,
  })) {
    await arrival;
    yield chunk;
  }
}

/** A stretch of network before a loopback port, which can be slow or broken for those who connect through it. */
export class TcpProxy {
  private readonly server = createServer({ noDelay: true }, (client) => void this.carry(client));
  private readonly clients = new Set<Socket>();
  private readonly forgotten = new WeakSet<Socket>();
  private isRefusing = false;
  private passable = Promise.resolve();
  private reopen?: () => void;

  constructor(
    private readonly targetPort: number,
    private readonly options: TcpProxyOptions = {},
  ) {}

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
    const { roundTripMs, onReply } = this.options;
    const gate = (source: AsyncIterable<Buffer>, see?: (chunk: Buffer) => void) =>
      this.whenPassable(roundTripMs ? delayed(source, roundTripMs / 2) : source, client, see);
    this.clients.add(client);
    // A pipeline that fails destroys both sockets, which is how each end learns of the other's loss.
    await Promise.allSettled([
      pipeline(client, (source) => gate(source), target),
      pipeline(target, (source) => gate(source, onReply), client),
    ]);
    this.clients.delete(client);
  }

  private async *whenPassable(
    source: AsyncIterable<Buffer>,
    client: Socket,
    see?: (chunk: Buffer) => void,
  ): AsyncIterable<Buffer> {
    for await (const chunk of source) {
      see?.(chunk);
      await this.passable;
      if (!this.forgotten.has(client)) yield chunk;
    }
    await this.passable;
  }
}
