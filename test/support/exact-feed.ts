import { randomUUID } from 'node:crypto';
import type { Stack } from './stack.js';

/** Bodies that parsing and writing again would change. */
export const EXACT_EVENTS = [
  '{"amount":1.234567890123456789,"whole":12.0,"huge":1e999}',
  String.raw`{"2027":1,"2026":2,"note":"a \"output\":\"b\" \\"}`,
].map((data) => `{"id":"${randomUUID()}","type":"order.paid","data":${data}}`);

/**
 * Starts a feed of those events, and gives its address. Its one page also lists an event that is erased by the time it
 * is asked for, and each event's first request meets the rate limit.
 */
export async function startFeed(stack: Stack): Promise<string> {
  const page = `{"data":[{"id":"${randomUUID()}"},${EXACT_EVENTS.join()}],"next_cursor":"end"}`;
  const asked = new Set<string>();
  const { port } = await stack.endpoint(
    (_request, response) => {
      const { pathname, searchParams } = new URL(response.req.url!, 'http://127.0.0.1');
      const answer = (status: number, body: string, headers = {}) =>
        response.writeHead(status, { 'Content-Type': 'application/json', ...headers }).end(body);
      const id = pathname.split('/')[3];
      if (!id) return searchParams.get('after') === 'end' ? undefined : answer(200, page);
      const body = EXACT_EVENTS.find((each) => each.includes(id));
      if (!body) return answer(410, '{"detail":"It was erased."}');
      if (asked.has(id)) return answer(200, body);
      asked.add(id);
      answer(429, '{}', { 'Retry-After': '1' });
    },
    { tls: undefined },
  );
  return `http://127.0.0.1:${port}`;
}
