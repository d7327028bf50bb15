import { Client, NamespaceNotFoundError } from '@temporalio/client';
import { NativeConnection, type NativeConnectionOptions } from '@temporalio/worker';
import { registerSearchAttributes, TemporalSetupError } from './search-attributes.js';

export interface TemporalSettings {
  connection: NativeConnectionOptions;
  namespace: string;
  taskQueue: string;
}

export type TemporalState = 'up' | 'down' | 'not_set_up';

interface Connected {
  connection: NativeConnection;
  client: Client;
}

const CALL_TIMEOUT_MS = 10_000;
const PROBE_TIMEOUT_MS = 2_000;

/**
 * The process's one connection, shared by client and worker as eager start requires. It is made on first use,
 * so the service starts, and accepts reports, while Temporal is down.
 */
export class TemporalLink {
  private connecting?: Promise<Connected>;
  private preparing?: Promise<Connected>;
  private lastFailure?: unknown;

  constructor(readonly settings: TemporalSettings) {}

  /** Resolves once the namespace and its search attributes are known to exist. */
  ready(): Promise<Connected> {
    return (this.preparing ??= this.prepare().catch((error: unknown) => {
      this.preparing = undefined;
      this.lastFailure = error;
      throw error;
    }));
  }

  /** After a failed call the next one checks the set-up again: Temporal may have come back empty. */
  async call<T>(work: (client: Client) => Promise<T>, timeoutMs = CALL_TIMEOUT_MS): Promise<T> {
    const { client, connection } = await this.ready();
    try {
      return await connection.withDeadline(Date.now() + timeoutMs, () => work(client));
    } catch (error) {
      this.preparing = undefined;
      throw error;
    }
  }

  async state(): Promise<TemporalState> {
    const { namespace } = this.settings;
    const probe = this.call(
      (client) => client.workflowService.describeNamespace({ namespace }),
      PROBE_TIMEOUT_MS,
    );
    const timeout = new Promise<never>((_, reject) => setTimeout(reject, PROBE_TIMEOUT_MS).unref());
    return Promise.race([probe, timeout]).then(
      () => 'up',
      () => (this.lastFailure instanceof TemporalSetupError ? 'not_set_up' : 'down'),
    );
  }

  async close(): Promise<void> {
    await this.connecting?.then(
      ({ connection }) => connection.close(),
      () => undefined,
    );
  }

  private async prepare(): Promise<Connected> {
    const { client, connection } = await (this.connecting ??= this.connect());
    const { namespace } = this.settings;
    try {
      await connection.withDeadline(Date.now() + CALL_TIMEOUT_MS, () =>
        registerSearchAttributes(client, connection),
      );
    } catch (error) {
      if (!(error instanceof NamespaceNotFoundError)) throw error;
      throw new TemporalSetupError(
        `Temporal has no namespace ${namespace}. Correct TEMPORAL_NAMESPACE, or run: temporal operator namespace create --namespace ${namespace}`,
      );
    }
    this.lastFailure = undefined;
    return { client, connection };
  }

  private async connect(): Promise<Connected> {
    try {
      const connection = await NativeConnection.connect(this.settings.connection);
      return { connection, client: new Client({ connection, namespace: this.settings.namespace }) };
    } catch (error) {
      this.connecting = undefined;
      throw error;
    }
  }
}
