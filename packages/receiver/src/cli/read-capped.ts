import type { Readable } from 'node:stream';

const MAX_BYTES = 1024 * 1024;
export const TOO_LARGE = 'over 1 MiB, which is larger than any event';

/** All of a stream, or nothing once it passes the limit. It stays open, so that a request can still be answered. */
export async function readCapped(stream: Readable): Promise<Buffer | undefined> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of stream.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
    size += chunk.length;
    if (size > MAX_BYTES) return undefined;
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
