import { type Api, bodyOf, reportFor } from './api.js';
import type { Receiver } from './receiver.js';
import { eventually } from './wait.js';

/** A customer, with the platform's side of its runs. */
export class Account {
  constructor(
    readonly id: string,
    readonly key: string,
    readonly api: Api,
    private readonly platform: Api,
  ) {}

  /** Reports a run, and returns the 202 body with the run's id. */
  async report(fields: object = {}): Promise<any> {
    const report = reportFor(this.id, fields);
    return { run_id: report.run_id, ...(await bodyOf(202, this.platform.post('/v1/platform/runs', report))) };
  }

  /** Reports many runs, in batches. */
  async reportMany(count: number, fields: object = {}): Promise<void> {
    for (let left = count; left > 0; left -= 500) {
      const runs = Array.from({ length: Math.min(left, 500) }, () => reportFor(this.id, fields));
      await bodyOf(200, this.platform.post('/v1/platform/runs/batch', { runs }));
    }
  }

  async connect(server: Endpoint, fields: object = {}): Promise<Hook> {
    const { id, secret } = await bodyOf(201, this.api.post('/v1/webhooks', { url: server.url, ...fields }));
    return new Hook(id, secret, server, this.api);
  }
}

/** A listening receiver under a name of its own. */
export interface Endpoint extends Receiver {
  name: string;
  url: string;
}

/** A connected receiver: its server, and its side of the API. */
export class Hook {
  readonly path: string;

  constructor(
    readonly id: string,
    readonly secret: string,
    readonly server: Endpoint,
    private readonly api: Api,
  ) {
    this.path = `/v1/webhooks/${id}`;
  }

  async journal(query = ''): Promise<any[]> {
    return (await bodyOf(200, this.api.get(`${this.path}/deliveries?${query}`))).data;
  }

  /** Waits until the newest entry has these fields, and returns it. */
  entry(fields: Record<string, unknown>, timeoutMs?: number): Promise<any> {
    return eventually(async () => {
      const [entry] = await this.journal('limit=1');
      if (Object.entries(fields).every(([name, value]) => entry?.[name] === value)) return entry;
      throw new Error(`Wanted ${JSON.stringify(fields)}, got ${JSON.stringify(entry)}`);
    }, timeoutMs);
  }

  /** Waits until the filtered journal has this many entries, and returns them. */
  holds(count: number, query: string): Promise<any[]> {
    return eventually(async () => {
      const entries = await this.journal(query);
      if (entries.length !== count)
        throw new Error(`Wanted ${count} entries, got ${JSON.stringify(entries)}`);
      return entries;
    });
  }

  /** Waits until the server has had this many requests, and returns them all. */
  received(count: number, timeoutMs?: number): Promise<Receiver['requests']> {
    return eventually(() => {
      const { requests } = this.server;
      if (requests.length < count) throw new Error(`Wanted ${count} requests, got ${requests.length}`);
      return requests;
    }, timeoutMs);
  }

  async disable(): Promise<void> {
    await bodyOf(204, this.api.delete(this.path));
  }
}
