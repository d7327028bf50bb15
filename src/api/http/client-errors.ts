/** Replies to requests that Node's HTTP server rejects: malformed, too slow, or with headers that are too large. */
import { maxHeaderSize, STATUS_CODES } from 'node:http';
import type { Socket } from 'node:net';
import { Problem, PROBLEMS } from '../../domain/problem.js';
import { PROBLEM_JSON } from './problem-filter.js';
import { REQUEST_ID_HEADER, type RequestLog } from './request-log.js';

export const REQUEST_TIMEOUT_MS = 60_000;

function problemOf({ code }: NodeJS.ErrnoException): Problem {
  switch (code) {
    case 'ERR_HTTP_REQUEST_TIMEOUT':
      return new Problem(
        'request_timeout',
        `Send the request again, all of it within ${REQUEST_TIMEOUT_MS / 1000} seconds.`,
      );
    case 'HPE_HEADER_OVERFLOW':
      return new Problem('headers_too_large', `Send at most ${maxHeaderSize} bytes of URL and headers.`);
    default:
      return new Problem('bad_request', 'Send well-formed HTTP.');
  }
}

export function refuseConnection(error: Error, socket: Socket, requests: RequestLog): void {
  if (socket.writable && !requests.isAnswered(socket)) {
    const problem = problemOf(error);
    const [status] = PROBLEMS[problem.code];
    const body = JSON.stringify(problem);
    const head = [
      `HTTP/1.1 ${status} ${STATUS_CODES[status] ?? ''}`,
      `Content-Type: ${PROBLEM_JSON}`,
      `Content-Length: ${Buffer.byteLength(body)}`,
      `${REQUEST_ID_HEADER}: ${requests.refused(socket, status)}`,
      'Connection: close',
    ];
    socket.write(`${head.join('\r\n')}\r\n\r\n${body}`);
  }
  socket.destroy();
}
