import { type EventBody, eventIdOf } from '../../domain/event.js';
import { notFound } from '../../domain/problem.js';
import type { Database } from '../connection/database.js';
import { StoredEvent } from '../entities.js';

/** Reads an account's events and runs. */
export class EventStore {
  constructor(private readonly db: Database) {}

  async getBody(accountId: string, id: string): Promise<Buffer> {
    const event = await this.db.session(({ manager }) =>
      manager.findOne(StoredEvent, { where: { accountId, id }, select: { body: true } }),
    );
    if (!event?.body) throw notFound('event');
    return event.body;
  }

  /** How large a run's whole output is, without reading it. */
  async outputBytes(accountId: string, runId: string): Promise<number> {
    const sql = 'SELECT length(whole_output) AS bytes FROM events WHERE id = $1';
    return (await this.db.query<{ bytes: number | null }>(sql, [eventIdOf(accountId, runId)]))[0]?.bytes ?? 0;
  }

  /** The run as it was reported, with the whole output. */
  async getRun(accountId: string, runId: string): Promise<EventBody> {
    const event = await this.db.session(({ manager }) =>
      manager.findOneBy(StoredEvent, { accountId, id: eventIdOf(accountId, runId) }),
    );
    if (!event?.body) throw notFound('run');
    const body = JSON.parse(event.body.toString()) as EventBody;
    return { ...body, data: { ...body.data, output: event.wholeOutput?.toString() ?? body.data.output } };
  }
}
