import type { Account, Hook } from '../support/account.js';
import { bodyOf } from '../support/api.js';
import type { Service, Stack } from '../support/stack.js';
import { eventIn } from '../support/verify.js';
import { eventually } from '../support/wait.js';

const REPORTS_PER_ROUND = 10;
const OPEN_PER_API = 3;

/** An account with one receiver, and a ledger of what each side did. */
export class Customer {
  /** An event's id for each delivery that an API acknowledged. */
  readonly owed: string[] = [];
  /** An event's id for each request that the receiver answered with a success. */
  readonly taken: string[] = [];
  /** Decides each answer. */
  status: (eventId: string) => number | Promise<number> = () => 204;

  constructor(
    readonly account: Account,
    readonly hook: Hook,
  ) {
    hook.server.respond = (request, response) => {
      const { id } = eventIn(request);
      void Promise.resolve(this.status(id)).then((status) => {
        if (status === 204) this.taken.push(id);
        response.writeHead(status).end();
      });
    };
  }

  async report(count: number): Promise<string[]> {
    const events = await Promise.all(Array.from({ length: count }, () => this.account.report()));
    const ids = events.map(({ event_id }) => event_id as string);
    this.owed.push(...ids);
    return ids;
  }

  /** Asks for a delivery at a path under the receiver's own. */
  async askFor(path: string): Promise<void> {
    this.owed.push((await bodyOf(202, this.account.api.post(this.hook.path + path, {}))).event_id);
  }

  requestsFor(eventId: string): number {
    return this.hook.server.requests.filter((request) => eventIn(request).id === eventId).length;
  }
}

/** The traffic of an upgrade. Only routes and fields that the old release has may be used here. */
export class Customers {
  private constructor(
    private readonly stack: Stack,
    private readonly prompt: Customer,
    private readonly flaky: Customer,
    private readonly slow: Customer,
    private readonly broken: Customer,
  ) {
    flaky.status = (id) => (flaky.requestsFor(id) === 1 ? 500 : 204);
  }

  static async connect(stack: Stack): Promise<Customers> {
    const next = () => stack.customer().then(({ account, hook }) => new Customer(account, hook));
    return new Customers(stack, ...(await Promise.all([next(), next(), next(), next()])));
  }

  get all(): Customer[] {
    return [this.prompt, this.flaky, this.slow, this.broken];
  }

  /** Reports, a retry, a test event and a redelivery through each API, all seen to their end. */
  async round(apis: Service[]): Promise<void> {
    const { prompt, flaky } = this;
    for (const api of apis) {
      this.stack.service = api;
      await Promise.all([prompt.report(REPORTS_PER_ROUND), flaky.report(2), prompt.askFor('/test')]);
    }
    await this.settle([prompt]);
    // The oldest entries are the old release's, and the newest are whichever sent last.
    const entries = await this.stack.sql(
      `SELECT id FROM deliveries WHERE receiver_id = $1 AND trigger = 'event' ORDER BY seq`,
      [prompt.hook.id],
    );
    for (const api of apis) {
      this.stack.service = api;
      for (const { id } of [entries.shift(), entries.pop()])
        await prompt.askFor(`/deliveries/${id}/redeliver`);
    }
    await this.settle([prompt, flaky]);
  }

  /** Leaves sends under way and retries waiting, from each API, until the returned function is called. */
  async leaveWorkOpen(apis: Service[]): Promise<() => void> {
    const { slow, broken } = this;
    let release!: (status: number) => void;
    const released = new Promise<number>((resolve) => (release = resolve));
    slow.status = () => released;
    broken.status = () => 500;

    for (const api of apis) {
      this.stack.service = api;
      await Promise.all([slow.report(OPEN_PER_API), broken.report(OPEN_PER_API)]);
    }
    await slow.hook.received(slow.owed.length);
    await this.untilNone([broken], `status = 'pending' AND attempts = 0`);
    return () => {
      release(204);
      broken.status = () => 204;
    };
  }

  settle(customers = this.all): Promise<void> {
    return this.untilNone(customers, `status = 'pending'`);
  }

  private untilNone(customers: Customer[], where: string): Promise<void> {
    return eventually(async () => {
      const left = await this.stack.sql(
        `SELECT * FROM deliveries WHERE receiver_id = ANY ($1) AND ${where}`,
        [customers.map(({ hook }) => hook.id)],
      );
      if (left.length > 0) throw new Error(`Still ${where}: ${JSON.stringify(left)}`);
    }, 120_000);
  }
}
