import { setTimeout } from 'node:timers/promises';
import { v5 as uuidV5 } from 'uuid';
import type { Account, Endpoint, Hook } from '../support/account.js';
import { Api, bodyOf, type Reply } from '../support/api.js';
import { OwnServers } from '../support/own-servers.js';
import { startPgBouncer } from '../support/peers.js';
import type { Respond } from '../support/receiver.js';
import { type Service, Stack } from '../support/stack.js';
import { eventIn } from '../support/verify.js';
import { eventually } from '../support/wait.js';
import { chance, pick } from './random.js';
import { TcpProxy } from './tcp-proxy.js';

const ACCOUNTS = 4;

export interface SetUp {
  /** Temporal's production server, on the same PostgreSQL. */
  realTemporal?: boolean;
  /** PgBouncer in transaction mode, with no way past it. */
  pgbouncer?: boolean;
}

export interface Subscriber {
  account: Account;
  hook: Hook;
  /** When DELETE answered. */
  deletedAt?: number;
  /** From each answer to a pause or a hold, until the request that ends it. */
  stops: { from: number; to: number }[];
}

/** The service, its servers and its customers, with a ledger of all that was acknowledged. */
export class World {
  readonly servers: OwnServers;
  readonly stack = new Stack();
  readonly processes: { role: string; service: Service }[] = [];
  readonly subscribers: Subscriber[] = [];
  /** Each 202, with the account's first receiver, which is never deleted. */
  readonly acknowledged: { eventId: string; deliveries: number; duplicate: boolean; owedTo: Subscriber }[] =
    [];
  readonly violations: string[] = [];
  readonly checksUnderWay: Promise<unknown>[] = [];
  /** The way to PostgreSQL for role `worker`. The other roles connect directly. */
  workerNetwork!: TcpProxy;
  /** The platform's receiver of notices. */
  notices!: Endpoint;
  /** How many reports have got a 503. */
  turnedAway = 0;
  private workerDatabaseUrl!: string;
  private reported = 0;

  private pooler?: Awaited<ReturnType<typeof startPgBouncer>>;

  constructor(
    readonly seed: number,
    readonly setUp: SetUp,
  ) {
    this.servers = new OwnServers(setUp.realTemporal);
  }

  async start(roles: string[]): Promise<void> {
    const { postgres, temporal } = await this.servers.start();
    await this.stack.prepare(
      { TEMPORAL_ADDRESS: temporal.address, OLESA_RETRY_INITIAL_MS: '250' },
      postgres.url,
    );
    if (this.setUp.pgbouncer) this.pooler = await startPgBouncer(this.stack.env.DATABASE_URL!, 'transaction');
    this.workerNetwork = new TcpProxy((this.pooler ?? postgres).port);
    const proxied = new URL(this.stack.env.DATABASE_URL!);
    proxied.port = String(await this.workerNetwork.listen());
    this.workerDatabaseUrl = proxied.href;
    await Promise.all(
      roles.map(async (role) => this.processes.push({ role, service: await this.serve(role) })),
    );
    this.processes.sort((a, b) => a.role.localeCompare(b.role));
    this.notices = await this.stack.endpoint();
    const own = this.stack.as(this.stack.platformToken, { 'X-Olesa-Account-Id': '_platform' });
    await bodyOf(201, own.post('/v1/webhooks', { url: this.notices.url }));
    for (let n = 0; n < ACCOUNTS; n++) await this.subscribe(await this.stack.account(`account-${n}`));
  }

  serve(role: string): Promise<Service> {
    return this.stack.serve(role, {
      DATABASE_URL:
        role === 'worker' ? this.workerDatabaseUrl : (this.pooler?.url ?? this.stack.env.DATABASE_URL),
    });
  }

  async subscribe(account: Account): Promise<Subscriber> {
    const server = await this.stack.endpoint();
    const subscriber = { account, hook: await account.connect(server), stops: [] };
    server.respond = this.failingAtFirst(subscriber.hook);
    this.subscribers.push(subscriber);
    return subscriber;
  }

  /** How many requests for this run a receiver refuses: up to two, and for one run in a hundred, all. */
  refusals(runId: string): number {
    const luck = chance(this.seed, `refusals/${runId}`);
    return luck < 0.01 ? Infinity : Math.floor(luck * 3);
  }

  /** Reports the next run as the platform does, again and again until it is acknowledged. Returns the first status. */
  async report(): Promise<number | undefined> {
    const name = `run/${this.reported++}`;
    const owedTo = pick(this.seed, name, this.subscribers.slice(0, ACCOUNTS));
    const run_id = uuidV5(`${this.seed}/${name}`, uuidV5.URL);
    const report = {
      account_id: owedTo.account.id,
      run_id,
      kind: 'chaos',
      status: 'succeeded',
      output: name,
    };
    const statuses: (number | undefined)[] = [];
    const { body } = await eventually(async () => {
      const reply = await this.call('POST', '/v1/platform/runs', report).catch(() => undefined);
      statuses.push(reply?.status);
      if (reply?.status === 202) return reply;
      if (reply?.status === 503) this.turnedAway += 1;
      else if (reply) this.violations.push(`A report got ${reply.status}`);
      await setTimeout(500);
      throw new Error(`${name} was never acknowledged`);
    }, 120_000);
    this.acknowledged.push({
      eventId: body.event_id,
      deliveries: body.deliveries,
      duplicate: body.duplicate,
      owedTo,
    });
    return statuses[0];
  }

  /** Waits until no delivery matches, and returns how many still do at the deadline. */
  async waitUntilNone(where: string, values: unknown[], withinMs: number): Promise<number> {
    const deadline = Date.now() + withinMs;
    for (;;) {
      const { length } = await this.stack.sql(`SELECT FROM deliveries WHERE ${where}`, values);
      if (length === 0 || Date.now() > deadline) return length;
      await setTimeout(250);
    }
  }

  async stop(): Promise<void> {
    await this.stack.stop();
    await this.workerNetwork.close();
    await this.pooler?.stop();
    await this.servers.stop();
  }

  /** As the platform, to any API that is up. */
  call(method: string, path: string, body?: object, accountId = ''): Promise<Reply> {
    const apis = this.processes.filter(({ role, service }) => role !== 'worker' && service.isRunning);
    const url = apis[this.reported % apis.length]?.service.url;
    if (!url) return Promise.reject(new Error('No API is up'));
    const headers = { Authorization: `Bearer ${this.stack.platformToken}`, 'X-Olesa-Account-Id': accountId };
    return new Api(() => url, headers).call(method, path, body);
  }

  private failingAtFirst(hook: Hook): Respond {
    const seen = new Map<string, number>();
    return (request, response) => {
      const { id, data } = eventIn(request);
      const earlier = seen.get(id) ?? 0;
      seen.set(id, earlier + 1);
      const refusals = this.refusals(data.run_id);
      // A slow answer gives a fault some sends to strike.
      const pause = setTimeout(300 * chance(this.seed, `delay/${id}/${earlier}`));
      const check = earlier > refusals ? this.checkRepeat(hook, id) : undefined;
      this.checksUnderWay.push(
        Promise.all([pause, check]).then(() => response.writeHead(earlier < refusals ? 500 : 204).end()),
      );
    };
  }

  /** Asked before the repeat is answered, so a success in the database can only be an earlier send's. */
  private async checkRepeat(hook: Hook, eventId: string): Promise<void> {
    const successes = await this.stack
      .sql(
        `SELECT FROM deliveries d JOIN attempts a ON a.delivery_id = d.id
         WHERE d.receiver_id = $1 AND d.event_id = $2 AND a.error IS NULL`,
        [hook.id, eventId],
      )
      .catch(() => []);
    if (successes.length > 0)
      this.violations.push(`${eventId} was sent again after its success was recorded`);
  }
}
