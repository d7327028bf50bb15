import { workflowIdOf } from '../../src/domain/delivery.js';
import { Temporal } from '../support/temporal.js';
import { DELIVERIES, type World } from './world.js';

/** Describes a matching delivery's row and workflow history, because both are gone when the run ends. */
export async function storyOf(world: World, where: string, values: unknown[]): Promise<string> {
  const [row]: any[] = await world.stack.sql(
    `SELECT id, event_id AS "eventId", d.receiver_id AS "receiverId", trigger, attempts, changed_at, now(),
            state, job.has_workflow, lease_until, available_at, stalled_since,
            (SELECT throttle FROM throttles WHERE receiver_id = d.receiver_id),
            (SELECT is_ordered FROM receivers WHERE id = d.receiver_id),
            (SELECT count(*) FROM queue WHERE receiver_id = d.receiver_id AND seq < job.seq) AS jobs_ahead
     FROM ${DELIVERIES} WHERE ${where} LIMIT 1`,
    values,
  );
  if (!row) return 'It has moved since.';

  const temporal = new Temporal(world.servers.temporal.address);
  const history = await temporal.histories(workflowIdOf(row)).then(
    (runs) => runs.flatMap(({ events }) => events.map(lineOf)),
    (error: unknown) => [String(error)],
  );
  await temporal.close();
  return [JSON.stringify(row), ...history].join('\n  ');
}

function lineOf(event: any): string {
  const kind = Object.keys(event).find((key) => key.endsWith('EventAttributes'))!;
  const { identity = '', failure } = event[kind];
  const at = new Date(Number(event.eventTime.seconds) * 1000).toISOString();
  return `${at} ${kind.replace('EventAttributes', '')} ${identity} ${failure?.message ?? ''}`;
}
