import type { DeclaredEvent, WebhookEvent } from 'olesa-receiver';
import type pg from 'pg';

const RUN_TYPES = ['agent.run.succeeded', 'agent.run.failed', 'agent.run.no_signal'];

function isOfRun(event: DeclaredEvent<unknown>): event is WebhookEvent {
  return RUN_TYPES.includes(event.type);
}

/** Your own work goes here. It may run twice for one event, so key its effect by the event or the run. */
export async function act(database: pg.Pool | pg.PoolClient, body: Buffer): Promise<void> {
  const event = JSON.parse(body.toString()) as DeclaredEvent<unknown>;
  // Notices, declared events and tests stay in the inbox, and are passed over.
  if (!isOfRun(event) || event.data.kind === 'webhook_test') return;
  const { run_id, status, cost } = event.data;
  await database.query('INSERT INTO finished_runs VALUES ($1, $2, $3) ON CONFLICT DO NOTHING', [
    run_id,
    status,
    cost,
  ]);
}
