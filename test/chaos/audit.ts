import { eventIn, isSignedWith } from '../support/verify.js';
import type { World } from './world.js';

const MAX_ATTEMPTS = 6;
/** How long a send that began before DELETE or a pause answered may take to arrive. */
const IN_FLIGHT_MS = 2_000;

const JOURNAL = `
  SELECT d.event_id, d.receiver_id, d.run_id, d.status, d.attempts, count(a.*)::int AS recorded,
         count(a.*) FILTER (WHERE a.http_status IS NULL)::int AS unanswered, max(a.started_at) AS last_started
  FROM deliveries d LEFT JOIN attempts a ON a.delivery_id = d.id GROUP BY d.id`;

export interface Totals {
  events: number;
  deliveries: Record<string, number>;
  requests: number;
  /** Requests beyond those that the journal counts as attempts. */
  repeats: number;
  /** Pauses and holds. */
  stops: number;
  notices: number;
}

/** Compares what was acknowledged with what arrived and with the journal, and adds to the world's violations. */
export async function audit(world: World): Promise<Totals> {
  await Promise.all(world.checksUnderWay);
  const journal = await world.stack.sql(JOURNAL);
  const totals: Totals = {
    events: world.acknowledged.length,
    deliveries: {},
    requests: 0,
    repeats: 0,
    stops: 0,
    notices: 0,
  };
  const require = (holds: boolean, violation: string) => holds || world.violations.push(violation);

  for (const { eventId, deliveries, duplicate, owedTo } of world.acknowledged) {
    const entries = journal.filter((entry) => entry.event_id === eventId);
    require(entries.some(
      (entry) => entry.receiver_id === owedTo.hook.id,
    ), `${eventId} is not in the journal`);
    require(duplicate ||
      entries.length === deliveries, `${eventId} has not the deliveries that its 202 promised`);
  }

  for (const { hook, deletedAt = Infinity, stops } of world.subscribers) {
    const begun = await world.stack.sql(
      'SELECT started_at, duration_ms FROM attempts WHERE receiver_id = $1',
      [hook.id],
    );
    for (const { from, to } of stops) {
      const isWithin = (at: number, graceMs: number) => at > from + graceMs && at < to;
      // The last check comes between an attempt's start and its end, and may be after the stop was lifted.
      require(!begun.some(
        ({ started_at, duration_ms }) =>
          isWithin(+started_at, 0) && isWithin(+started_at + Number(duration_ms), 0),
      ), `${hook.id} began a send while stopped`);
      require(!hook.server.requests.some(({ at }) =>
        isWithin(at, IN_FLIGHT_MS),
      ), `${hook.id} was sent to while stopped`);
    }
    totals.stops += stops.length;

    const arrivals = new Map<string, number>();
    for (const request of hook.server.requests) {
      const { id } = eventIn(request);
      arrivals.set(id, (arrivals.get(id) ?? 0) + 1);
      require(await isSignedWith(hook.secret, request), `${id} arrived with a wrong signature`);
      require(request.at < deletedAt + IN_FLIGHT_MS, `${id} arrived after DELETE answered`);
    }

    for (const entry of journal.filter(({ receiver_id }) => receiver_id === hook.id)) {
      const { event_id: id, status, attempts, recorded } = entry;
      const [arrived, refusals] = [arrivals.get(id) ?? 0, world.refusals(entry.run_id)];
      const allowed = [refusals === Infinity ? 'failed' : 'succeeded', deletedAt < Infinity && 'cancelled'];
      require(allowed.includes(status), `${id} ended ${status}`);
      require(status !== 'succeeded' ||
        arrived > refusals, `${id} is journalled as succeeded, and never was`);
      require(status !== 'failed' || attempts === MAX_ATTEMPTS, `${id} failed after ${attempts} attempts`);
      require(recorded <= MAX_ATTEMPTS &&
        attempts === recorded, `${id} counts ${attempts} of ${recorded} attempts`);
      require(entry.unanswered === 0 && attempts <= arrived, `${id} spent an attempt on our own fault`);
      require(Number(entry.last_started) <= deletedAt, `${id} began a send after DELETE answered`);
      totals.deliveries[status] = (totals.deliveries[status] ?? 0) + 1;
      totals.requests += arrived;
      totals.repeats += arrived - attempts;
    }
  }

  const told = world.notices.requests.map((request): any => eventIn(request));
  for (const { id } of await world.stack.sql(`SELECT id FROM events WHERE account_id = '_platform'`)) {
    require(told.some((notice) => notice.id === id), `Notice ${id} never arrived`);
    totals.notices += 1;
  }
  for (const { hook, deletedAt } of world.subscribers) {
    const hasFailed = journal.some((entry) => entry.receiver_id === hook.id && entry.status === 'failed');
    const isTold = told.some(
      ({ type, data }) => type === 'receiver.events_undelivered' && data.receiver_id === hook.id,
    );
    require(deletedAt !== undefined ||
      hasFailed === isTold, `The notices about ${hook.id} do not match its journal`);
  }

  for (const { role, service } of world.processes)
    require(service.isRunning, `The ${role} process ended by itself`);
  return totals;
}
