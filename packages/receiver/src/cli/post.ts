import http from 'node:http';
import https from 'node:https';
import { requestHeaders } from '../request-headers.js';
import { UserError } from './user-error.js';

/** As long as the service waits. */
const SEND_TIMEOUT_MS = 15_000;

/** `unreached` is why nothing was sent, and `unanswered` what became of a request that the server may have acted on. */
export type Posted = { status: number } | { unreached: string } | { unanswered: string };

/** An event as the bytes that receivers get. */
export interface RawEvent {
  id: string;
  body: Buffer;
}

/** What to set, if an error is a certificate's. */
export function certificateAdvice({ code = '' }: NodeJS.ErrnoException): string | undefined {
  if (!/CERT|UNABLE_TO_VERIFY/.test(code)) return undefined;
  return `Its certificate is refused (${code}). For one of your own, name its PEM file or its authority's in NODE_EXTRA_CA_CERTS.`;
}

/** POSTs an event once, as the service would. */
export function post({ id, body }: RawEvent, url: string, secret: string): Promise<Posted> {
  const headers = requestHeaders(id, body, secret.trim());
  const isSecure = new URL(url).protocol === 'https:';
  const signal = AbortSignal.timeout(SEND_TIMEOUT_MS);
  let isConnected = false;

  return new Promise((resolve, reject) => {
    (isSecure ? https : http)
      .request(url, { method: 'POST', headers, agent: false, signal }, (reply) => {
        resolve({ status: reply.statusCode ?? 0 });
        reply.destroy();
      })
      .once('socket', (socket) =>
        socket.once(isSecure ? 'secureConnect' : 'connect', () => (isConnected = true)),
      )
      .on('error', (error: NodeJS.ErrnoException) => {
        const [advice, why] = [
          certificateAdvice(error),
          signal.aborted ? 'no answer came in 15 s' : error.message || String(error.code),
        ];
        if (advice) reject(new UserError(`Cannot send to ${url}. ${advice}`));
        else resolve(isConnected ? { unanswered: why } : { unreached: why });
      })
      .end(body);
  });
}
