/** The real state of the network between the service and the receivers. The service learns it only by connecting. */
import type { Clock } from './clock.js';
import type { Event, Receiver } from './rows.js';
import { droppingPackets, refusing, type Server } from './servers.js';

const CONNECT_MS = 10;
const TEST_CONNECTION_TIMEOUT_MS = 2_000;

const FAULTS = { refusals: refusing, 'connect timeouts': droppingPackets };
export type Fault = keyof typeof FAULTS;

export class Network {
  /** Set during an outage of ours. */
  fault?: Fault;

  constructor(private readonly clock: Clock) {}

  post(receiver: Receiver, event: Event): ReturnType<Server> {
    return (this.fault ? FAULTS[this.fault] : receiver.server)(this.clock.now, event);
  }

  testConnection({ server }: Receiver): { connects: boolean; durationMs: number } {
    return {
      connects: !this.fault && !server.isUnreachable?.(this.clock.now),
      durationMs: this.fault === 'connect timeouts' ? TEST_CONNECTION_TIMEOUT_MS : CONNECT_MS,
    };
  }
}
