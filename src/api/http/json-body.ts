import { PassThrough, type Transform } from 'node:stream';
import { createUnzip } from 'node:zlib';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { excessInJson } from '../../domain/json-limits.js';
import { Problem } from '../../domain/problem.js';
import { HeavyWork } from './heavy-work.js';
import { type MemoryBudget, SMALL_BYTES } from './memory-budget.js';

const utf8 = new TextDecoder('utf-8', { fatal: true });

function decoderFor(encoding: string): Transform {
  if (encoding === 'identity') return new PassThrough();
  if (['gzip', 'x-gzip', 'deflate'].includes(encoding)) return createUnzip();
  const name = JSON.stringify(encoding.slice(0, 50));
  throw new Problem(
    'unsupported_media_type',
    `Content-Encoding ${name} is not understood. Use gzip, deflate or none.`,
  );
}

/** The unpacked bytes. A large body is read on only once the budget has room for all that it may come to. */
async function read(
  { raw, headers, routeOptions }: FastifyRequest,
  hold: (bytes: number) => Promise<void>,
): Promise<Buffer> {
  const encoding = headers['content-encoding']?.trim().toLowerCase() || 'identity';
  const { bodyLimit } = routeOptions;
  const most = (encoding === 'identity' && Number(headers['content-length'])) || bodyLimit;
  const tooLarge = (): Problem => new Problem('body_too_large', `Send at most ${bodyLimit} bytes.`);
  if (most > bodyLimit) throw tooLarge();

  const decoder = raw.pipe(decoderFor(encoding));
  raw.once('error', (error) => decoder.destroy(error));
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of decoder as AsyncIterable<Buffer>) {
      if (size + chunk.length > bodyLimit) throw tooLarge();
      if (size <= SMALL_BYTES && size + chunk.length > SMALL_BYTES) await hold(most);
      chunks.push(chunk);
      size += chunk.length;
    }
  } catch (error) {
    // The rest is read and dropped, or a client that is still sending would not see the reply.
    raw.unpipe(decoder).resume();
    if (error instanceof Problem) throw error;
    throw new Problem('bad_request', `The body is cut short, or is not in the Content-Encoding ${encoding}.`);
  }
  if (size > 0 && size <= SMALL_BYTES) await hold(size);
  return Buffer.concat(chunks);
}

/** An empty body counts as none: many clients send the JSON content type with every request. */
function parse(bytes: Buffer): unknown {
  const excess = excessInJson(bytes);
  if (excess) throw new Problem('body_too_large', excess);
  try {
    return bytes.length === 0 ? undefined : JSON.parse(utf8.decode(bytes));
  } catch {
    throw new Problem(
      'invalid_json',
      'Send well-formed JSON in UTF-8. Check the quotes, commas and encoding.',
    );
  }
}

/** Makes JSON the one kind of body. Fastify's parsers get no reply to hold memory for, so a hook does the reading. */
export function readJsonBodies(fastify: FastifyInstance, budget: MemoryBudget): void {
  const unread = Symbol('unread');
  const largeParses = new HeavyWork();
  fastify.removeAllContentTypeParsers();
  fastify.addContentTypeParser('application/json', (_request, _payload, done) => done(null, unread));
  fastify.addHook('preValidation', async (request: FastifyRequest, reply: FastifyReply) => {
    if (request.body !== unread) return;
    const bytes = await read(request, (size) => budget.holdRequest(reply, size));
    request.body = bytes.length > SMALL_BYTES ? await largeParses.run(() => parse(bytes)) : parse(bytes);
  });
}
