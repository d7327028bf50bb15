import { isUtf8 } from 'node:buffer';
import { PassThrough, type Transform } from 'node:stream';
import { createUnzip } from 'node:zlib';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { readJson } from '../../domain/json.js';
import { Problem } from '../../domain/problem.js';
import { HeavyWork } from './heavy-work.js';
import { type MemoryBudget, SMALL_BYTES } from './memory-budget.js';
import { isApiRoute } from './paths.js';

function decoderFor(encoding: string): Transform {
  if (encoding === 'identity') return new PassThrough();
  if (['gzip', 'x-gzip', 'deflate'].includes(encoding)) return createUnzip();
  const name = JSON.stringify(encoding.slice(0, 50));
  throw new Problem(
    'unsupported_media_type',
    `Content-Encoding ${name} is not understood. Use gzip, deflate or none.`,
  );
}

const notJson = (): Problem =>
  new Problem('unsupported_media_type', 'Send JSON, with the header "Content-Type: application/json".');

/** Reads and decompresses the body, and reserves memory for it. Reading a large body pauses until memory is free. */
async function read(request: FastifyRequest, reply: FastifyReply, budget: MemoryBudget): Promise<Buffer> {
  const { raw, headers, mediaType } = request;
  const { bodyLimit } = request.routeOptions;
  const encoding = headers['content-encoding']?.trim().toLowerCase() || 'identity';
  const length = (encoding === 'identity' && Number(headers['content-length'])) || undefined;
  const tooLarge = (): Problem => new Problem('body_too_large', `Send at most ${bodyLimit} bytes.`);
  if (length && length > bodyLimit) throw tooLarge();

  const decoder = raw.pipe(decoderFor(encoding));
  raw.once('error', (error) => decoder.destroy(error));
  const chunks: Buffer[] = [];
  let size = 0;
  let setSize: ((bytes: number) => Promise<void>) | undefined;
  try {
    for await (const chunk of decoder as AsyncIterable<Buffer>) {
      // An empty body may have any content type. A chunked body is only known to have content once a chunk arrives.
      if (mediaType !== 'application/json') throw notJson();
      const wasSmall = size <= SMALL_BYTES;
      size += chunk.length;
      if (size > bodyLimit) throw tooLarge();
      if (wasSmall && size > SMALL_BYTES) {
        if (length) await budget.reserveRequest(reply, length);
        else setSize = await budget.reserveUnknownSize(reply);
      }
      chunks.push(chunk);
    }
  } catch (error) {
    // Discard the remaining bytes. Otherwise a client that is still sending would not see the reply.
    raw.unpipe(decoder).resume();
    if (error instanceof Problem) throw error;
    throw new Problem('bad_request', `The body is cut short, or is not in the Content-Encoding ${encoding}.`);
  }
  if (size > SMALL_BYTES) await setSize?.(size);
  else if (size > 0) await budget.reserveRequest(reply, size);
  return Buffer.concat(chunks);
}

function parse(bytes: Buffer): unknown {
  if (!isUtf8(bytes))
    throw new Problem('invalid_json', 'Send the JSON in UTF-8. This body is in another encoding.');
  return bytes.length === 0 ? undefined : readJson(new TextDecoder().decode(bytes));
}

/** Go encodes an empty set of options as `null`, and PHP as `[]`. */
const isNothing = (body: unknown): boolean => body === null || (Array.isArray(body) && body.length === 0);

const hasBody = ({ headers }: FastifyRequest): boolean =>
  headers['transfer-encoding'] !== undefined || Number(headers['content-length']) > 0;

/**
 * Reads every API request's body as JSON, whatever the method. An empty body, `null` and `[]` all count as no body.
 * Fastify's own parsers are turned off: they cannot reach the reply, which a memory reservation needs, and they check
 * the content type before they know whether the body is empty.
 */
export function readJsonBodies(fastify: FastifyInstance, budget: MemoryBudget): void {
  const largeParses = new HeavyWork();
  for (const method of fastify.supportedMethods) {
    fastify.addHttpMethod(method, { hasBody: false, overrideExisting: true });
  }
  fastify.addHook('preValidation', async (request: FastifyRequest, reply: FastifyReply) => {
    if (!hasBody(request) || !isApiRoute(request.routeOptions.url)) return;
    const bytes = await read(request, reply, budget);
    const body = bytes.length > SMALL_BYTES ? await largeParses.run(() => parse(bytes)) : parse(bytes);
    request.body = isNothing(body) ? undefined : body;
  });
}
