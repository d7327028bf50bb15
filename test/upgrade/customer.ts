import { expect } from '@jest/globals';
import type { Account, Hook } from '../support/account.js';
import { bodyOf } from '../support/api.js';
import type { Stack } from '../support/stack.js';
import { eventIn, isSignedWith } from '../support/verify.js';
import { eventually } from '../support/wait.js';

export type Answer = [status: number, headers?: Record<string, string>];

const JOURNAL = `
  SELECT event_id, status, attempts,
         array(SELECT number FROM attempts WHERE delivery_id = d.id ORDER BY number) AS numbers
  FROM deliveries d WHERE receiver_id = $1`;

/** An account with one receiver, and a ledger of what each side did. */
export class Customer {
  /** Each event that an API acknowledged. */
  readonly reported: string[] = [];
  /** An event's id for each request that the receiver answered with a success. */
  readonly taken: string[] = [];
  /** An event's id for each request whose sender was killed before it had an answer. */
  readonly cutShort: string[] = [];
  answer: () => Answer | Promise<Answer> = () => [204];

  private constructor(
    private readonly stack: Stack,
    readonly account: Account,
    readonly hook: Hook,
  ) {
    hook.server.respond = (request, response) => {
      void Promise.resolve(this.answer()).then(([status, headers]) => {
        if (status === 204) this.taken.push(eventIn(request).id);
        response.writeHead(status, headers).end();
      });
    };
  }

  static async connect(stack: Stack, fields: object = {}): Promise<Customer> {
    const account = await stack.account();
    return new Customer(stack, account, await account.connect(await stack.endpoint(), fields));
  }

  async report(count: number, fields: object = {}): Promise<string[]> {
    const events = await Promise.all(Array.from({ length: count }, () => this.account.report(fields)));
    const ids = events.map(({ event_id }) => event_id as string);
    this.reported.push(...ids);
    return ids;
  }

  /** Posts to a path under the receiver's own. */
  post(status: number, path: string, body: object = {}): Promise<any> {
    return bodyOf(status, this.account.api.post(this.hook.path + path, body));
  }

  /** An event's id for each request so far. */
  get requested(): string[] {
    return this.hook.server.requests.map((request) => eventIn(request).id);
  }

  /** Waits until none of its deliveries matches. Only columns that every release has may be named. */
  untilNone(where: string): Promise<void> {
    return eventually(async () => {
      const left = await this.stack.sql(`SELECT * FROM deliveries WHERE receiver_id = $1 AND ${where}`, [
        this.hook.id,
      ]);
      if (left.length > 0) throw new Error(`Still ${where}: ${JSON.stringify(left)}`);
    }, 120_000);
  }

  settle(): Promise<void> {
    return this.untilNone(`status = 'pending'`);
  }

  /** The receiver took each of `owed` once, and every request is an attempt in the journal or was cut short. */
  async audit(owed = this.reported): Promise<void> {
    await this.settle();
    expect(this.taken.toSorted()).toEqual(owed.toSorted());

    const journal = await this.stack.sql(JOURNAL, [this.hook.id]);
    const succeeded = journal.filter(({ status }) => status === 'succeeded');
    expect(succeeded.map(({ event_id }) => event_id).sort()).toEqual(owed.toSorted());
    for (const { attempts, numbers } of journal)
      expect(numbers).toEqual(Array.from({ length: attempts }, (_, index) => index + 1));

    const attempted = journal.flatMap(({ event_id, numbers }) => numbers.map(() => event_id));
    expect(this.requested.sort()).toEqual([...attempted, ...this.cutShort].sort());
    for (const request of this.hook.server.requests)
      expect(await isSignedWith(this.hook.secret, request)).toBe(true);
  }
}
