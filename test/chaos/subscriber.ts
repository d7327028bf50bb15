import type { ServerResponse } from 'node:http';
import { setTimeout } from 'node:timers/promises';
import type { Account, Hook } from '../support/account.js';
import type { ReceivedRequest, Receiver } from '../support/receiver.js';
import { eventIn } from '../support/verify.js';
import { chance } from './random.js';
import type { Period, World } from './world.js';

/** A request, and what the receiver did with it. */
export interface Arrival {
  eventId: string;
  at: number;
  /** When it was answered, or its sender left. */
  endedAt?: number;
  fate: 'hung' | 'refused' | 'taken';
}

/** A receiver that refuses an event's first requests and may hang. It records everything that happens to it. */
export class Subscriber {
  readonly arrivals: Arrival[] = [];
  /** From each answer to a pause or a hold, until the request that ends it. */
  readonly stops: Period[] = [];
  /** While its listener was closed. */
  readonly downtimes: Period[] = [];
  /** When DELETE answered. */
  deletedAt?: number;
  /** A request that arrives meanwhile is never answered. */
  isHanging = false;
  private listener: Receiver;

  constructor(
    private readonly world: World,
    readonly account: Account,
    readonly hook: Hook,
    private readonly host: string,
  ) {
    this.listener = hook.server;
    hook.server.respond = (request, response) =>
      void world.checksUnderWay.push(this.respond(request, response));
  }

  arrivalsOf(eventId: string): Arrival[] {
    return this.arrivals.filter((arrival) => arrival.eventId === eventId);
  }

  /** Closes its listener and connections. Returns a call that listens again, at the same address and port. */
  async goDown(): Promise<() => Promise<void>> {
    const { server } = this.hook;
    const from = Date.now();
    await this.listener.close();
    return async () => {
      this.listener = await this.world.stack.endpoint(
        (request, response) => {
          server.requests.push(request);
          server.respond(request, response);
        },
        { host: this.host, port: server.port },
      );
      this.downtimes.push({ from, to: Date.now() });
    };
  }

  private async respond(request: ReceivedRequest, response: ServerResponse): Promise<void> {
    const { id, data } = eventIn(request);
    const earlier = this.arrivalsOf(id);
    const refusals = this.world.refusals(data.run_id);
    const refused = earlier.filter(({ fate }) => fate === 'refused').length;
    const fate = this.isHanging ? 'hung' : refused < refusals ? 'refused' : 'taken';
    const arrival: Arrival = { eventId: id, at: request.at, fate };
    this.arrivals.push(arrival);
    response.once('close', () => (arrival.endedAt = Date.now()));
    this.world.onArrival?.(this, arrival, this.world.egressProxy.userOf(response.socket!));

    await Promise.all([
      // A slow answer means that some sends are under way when a fault begins.
      setTimeout(300 * chance(this.world.seed, `delay/${id}/${earlier.length}`)),
      earlier.some((each) => each.fate === 'taken') && this.checkRepeat(id),
    ]);
    if (fate === 'hung') return;
    // A connection that is kept alive would hide a lost route.
    const headers = this.world.egressProxy.hasRoute ? {} : { Connection: 'close' };
    response.writeHead(fate === 'refused' ? 500 : 204, headers).end();
  }

  /** Runs before the repeat is answered, so a success in the database must come from an earlier send. */
  private async checkRepeat(eventId: string): Promise<void> {
    const successes = await this.world.stack
      .sql(
        `SELECT FROM deliveries d JOIN attempts a ON a.delivery_id = d.id
         WHERE d.receiver_id = $1 AND d.event_id = $2 AND a.error IS NULL`,
        [this.hook.id, eventId],
      )
      .catch(() => []);
    if (successes.length > 0)
      this.world.violations.push(`${eventId} was sent again after its success was recorded`);
  }
}
