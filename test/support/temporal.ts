import { Client, Connection } from '@temporalio/client';
import { eventually } from './wait.js';

/** An operator's view of Temporal. */
export class Temporal {
  readonly client: Client;

  constructor(address = process.env.TEST_TEMPORAL_ADDRESS) {
    this.client = new Client({
      connection: Connection.lazy({ address, channelArgs: { 'grpc.enable_http_proxy': 0 } }),
    });
  }

  delivery(event: { event_id: string }, receiver: { id: string }) {
    return this.client.workflow.getHandle(`deliver:${event.event_id}:${receiver.id}`);
  }

  async reaches(
    status: string,
    workflow: { describe(): Promise<{ status: { name: string } }> },
  ): Promise<void> {
    await eventually(async () => {
      const { name } = (await workflow.describe()).status;
      if (name !== status) throw new Error(`Wanted ${status}, got ${name}`);
    });
  }

  /** The history of each run of a workflow, first to last. */
  async histories(workflowId: string): Promise<any[]> {
    const histories = [];
    let runId: string | null | undefined;
    do {
      const history = await this.client.workflow.getHandle(workflowId, runId ?? undefined).fetchHistory();
      histories.unshift(history);
      runId = history.events?.[0]?.workflowExecutionStartedEventAttributes?.continuedExecutionRunId;
    } while (runId);
    return histories;
  }

  close(): Promise<void> {
    return this.client.connection.close();
  }
}

/** Every string and payload within a value, as text. */
export function textOf(value: unknown): string {
  if (ArrayBuffer.isView(value)) return Buffer.from(value as Uint8Array).toString();
  return value && typeof value === 'object' ? Object.values(value).map(textOf).join('\n') : String(value);
}
