import { once } from 'node:events';
import { type IncomingMessage, type OutgoingHttpHeaders, request } from 'node:http';
import { text } from 'node:stream/consumers';

export interface RawReply {
  status: number;
  headers: IncomingMessage['headers'];
  body: any;
}

/** Sends what `fetch` will not: a path as it is written, a GET with a body, and no headers but the given ones. */
export async function sendRaw(
  origin: string,
  method: string,
  path: string,
  headers: OutgoingHttpHeaders,
  body?: string | Buffer,
): Promise<RawReply> {
  const isSized = body !== undefined && !('Transfer-Encoding' in headers);
  const length = isSized && { 'Content-Length': Buffer.byteLength(body) };
  const sent = request(origin, { method, path, headers: { ...length, ...headers } }).end(body);
  const [reply] = (await once(sent, 'response')) as [IncomingMessage];
  const content = await text(reply);
  const isJson = content !== '' && reply.headers['content-type']?.includes('json');
  return { status: reply.statusCode!, headers: reply.headers, body: isJson ? JSON.parse(content) : content };
}
