import { randomUUID } from 'node:crypto';

export interface Reply {
  status: number;
  headers: Headers;
  body: any;
}

export type ReplyCheck = (method: string, path: string, reply: Reply) => void;

/** Calls the API as one caller. A string or bytes go as they are; anything else goes as JSON. */
export class Api {
  /** Gives the check that a service's JSON replies must pass. Only `check-replies.ts` sets it. */
  static checkFor?: (baseUrl: string) => Promise<ReplyCheck>;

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
    const check = Api.checkFor && (await Api.checkFor(this.baseUrl()));
    const reply = await fetch(this.baseUrl() + path, {
      method,
      headers: { 'Content-Type': 'application/json', ...this.headers, ...headers },
      body:
        typeof body === 'string' ? body : Buffer.isBuffer(body) ? new Uint8Array(body) : JSON.stringify(body),
    });
    const text = await reply.text();
    const isJson = reply.headers.get('content-type')?.includes('json');
    const read = { status: reply.status, headers: reply.headers, body: isJson ? JSON.parse(text) : text };
    if (isJson || reply.status === 204) check?.(method, path, read);
    return read;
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
