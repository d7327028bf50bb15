import { randomUUID } from 'node:crypto';

export interface Reply {
  status: number;
  headers: Headers;
  body: any;
}

/** Calls the API as one caller. A string or bytes go as they are; anything else goes as JSON. */
export class Api {
  constructor(
    private readonly baseUrl: () => string,
    private readonly headers: Record<string, string>,
  ) {}

  async call(
    method: string,
    path: string,
    body?: unknown,
    headers: Record<string, string> = {},
  ): Promise<Reply> {
    const reply = await fetch(this.baseUrl() + path, {
      method,
      headers: { 'Content-Type': 'application/json', ...this.headers, ...headers },
      body:
        typeof body === 'string' ? body : Buffer.isBuffer(body) ? new Uint8Array(body) : JSON.stringify(body),
    });
    const text = await reply.text();
    const isJson = reply.headers.get('content-type')?.includes('json');
    return { status: reply.status, headers: reply.headers, body: isJson ? JSON.parse(text) : text };
  }

  get(path: string): Promise<Reply> {
    return this.call('GET', path);
  }

  post(path: string, body?: unknown): Promise<Reply> {
    return this.call('POST', path, body);
  }

  delete(path: string): Promise<Reply> {
    return this.call('DELETE', path);
  }
}

/** The body of a reply that has to have this status. */
export async function bodyOf(status: number, call: Promise<Reply>): Promise<any> {
  const reply = await call;
  if (reply.status !== status)
    throw new Error(`Wanted ${status}, got ${reply.status} ${JSON.stringify(reply.body)}`);
  return reply.body;
}

export function reportFor(accountId: string, fields: object = {}): any {
  return { account_id: accountId, run_id: randomUUID(), kind: 'research', status: 'succeeded', ...fields };
}
