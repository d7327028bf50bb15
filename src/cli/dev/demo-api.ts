import { UserError } from '#receiver/cli/user-error.js';

export const DEMO_ACCOUNT = 'demo';

/** Calls the public API for one account, as the platform would. */
export class DemoApi {
  constructor(
    private readonly url: string,
    private readonly platformToken: string,
    private readonly accountId = DEMO_ACCOUNT,
  ) {}

  as(accountId: string): DemoApi {
    return new DemoApi(this.url, this.platformToken, accountId);
  }

  call(method: string, path: string, body?: object, token = this.platformToken): Promise<Response> {
    return fetch(this.url + path, {
      method,
      headers: {
        Authorization: `Bearer ${token}`,
        'X-Olesa-Account-Id': this.accountId,
        'Content-Type': 'application/json',
      },
      body: JSON.stringify(body),
    });
  }

  async ask<T>(method: string, path: string, body?: object): Promise<T> {
    const reply = await this.call(method, path, body);
    if (!reply.ok) throw new UserError(`The demo could not ${method} ${path}: ${await reply.text()}`);
    return (await reply.json()) as T;
  }
}
