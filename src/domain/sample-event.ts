import { randomUUID } from 'node:crypto';
import { type EventType, eventOf, type RunEvent, TEST_EVENT_TYPE } from './event.js';
import { RUN_STATUSES } from './report.js';

/** A test event, for a run that never was. */
export function sampleEvent(accountId: string, type: EventType = TEST_EVENT_TYPE): RunEvent {
  const report = {
    account_id: accountId,
    run_id: randomUUID(),
    kind: 'webhook_test',
    status: RUN_STATUSES.find((status) => type === `agent.run.${status}`) ?? 'succeeded',
    output: 'This is a test event.',
    cost: '0',
  };
  return eventOf(report, new Date(), type);
}
