import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { verifyWebhook, type WebhookEvent } from '../receiver/index.js';

const MAX_BODY_BYTES = 1024 * 1024;

export interface LocalReceiverOptions {
  host: string;
  port: number;
  secrets: () => string[];
  /** Returns the status to answer with. */
  onEvent: (event: WebhookEvent) => number;
  onRefusal: (why: string) => void;
}

/** A receiver for trying things out: it verifies each request, and stores nothing. */
export async function startLocalReceiver(options: LocalReceiverOptions): Promise<Server> {
  function refuse(status: number, why: string): number {
    options.onRefusal(why);
    return status;
  }

  async function statusFor(request: IncomingMessage): Promise<number> {
    if (request.method !== 'POST') return refuse(405, 'Only POST is accepted.');
    if (request.headers['transfer-encoding']) return refuse(411, 'Send Content-Length, not a chunked body.');
    if (Number(request.headers['content-length']) > MAX_BODY_BYTES)
      return refuse(413, 'The body is over 1 MiB.');
    try {
      const body = await buffer(request);
      return options.onEvent(verifyWebhook({ secret: options.secrets(), headers: request.headers, body }));
    } catch (error) {
      return refuse(401, (error as Error).message);
    }
  }

  const server = createServer((request, response) => {
    void statusFor(request).then((status) => response.writeHead(status).end());
  });
  await once(server.listen(options.port, options.host), 'listening');
  return server;
}

/** One line of JSON, with the characters that could steer a terminal written as escapes. */
export function printable(value: unknown): string {
  return JSON.stringify(value).replace(
    /[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}
