import type { Readable } from 'node:stream';

const MAX_BYTES = 1024 * 1024;
export const TOO_LARGE = 'over 1 MiB, which is larger than any event';

/**
 * Reads a whole stream, or gives up once it passes the limit. The stream stays open, so the request can be answered.
 */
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
