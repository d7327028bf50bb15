import { Client } from '@temporalio/client';
import { NativeConnection, type NativeConnectionOptions } from '@temporalio/worker';
import pTimeout from 'p-timeout';
import { GRPC, hasCode, within } from './grpc.js';
import { registerSearchAttributes, TemporalSetupError, TemporalUnfitError } from './search-attributes.js';
import { requireOwnTaskQueue, TaskQueueTakenError } from './task-queue-owner.js';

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

/** The first version in which a failed run can set its own backoff, which `Retry-After` needs. */
const OLDEST_SERVER = '1.24.2';

const denied = (cause: unknown): Error =>
  new TemporalSetupError(
    'Temporal denies permission. Check TEMPORAL_API_KEY or the client certificate, and TEMPORAL_NAMESPACE.',
    { cause },
  );

/**
 * The process's only Temporal connection. The client and the worker share it, as eager start requires. It is opened on
 * first use, so the service can start and accept reports while Temporal is down.
 */
export class TemporalLink {
  private connecting?: Promise<Connected>;
  private checking?: Promise<Connected>;
  /** Present while the last check of the set-up has passed. */
  private checked?: Connected;
  private lastFailure?: unknown;
  private refuse!: (error: TaskQueueTakenError) => void;
  /** Rejects if another installation owns the task queue. The caller must then end the process. */
  readonly refused = new Promise<never>((_, reject) => (this.refuse = reject));

  constructor(
    readonly settings: TemporalSettings,
    private readonly installationId: string,
  ) {
    this.refused.catch(() => undefined);
  }

  /** Resolves once the namespace exists, the task queue is ours, and no search attribute is known to be missing. */
  ready(): Promise<Connected> {
    return this.checked ? Promise.resolve(this.checked) : this.check(CALL_TIMEOUT_MS);
  }

  /** Called at start-up. Throws only if waiting cannot help, and not if Temporal is down or not set up yet. */
  async refuseIfUnfit(): Promise<void> {
    await pTimeout(this.ready(), { milliseconds: PROBE_TIMEOUT_MS }).catch((error: unknown) => {
      if (error instanceof TemporalUnfitError) throw error;
    });
  }

  /**
   * After a failed call, the set-up is checked in the background, because Temporal may be down or may have lost its
   * data. Other calls continue meanwhile, and wait only if that check fails too.
   */
  async call<T>(work: (client: Client) => Promise<T>, timeoutMs = CALL_TIMEOUT_MS): Promise<T> {
    const { client, connection } = await this.ready();
    try {
      return await connection.withDeadline(Date.now() + timeoutMs, () => work(client));
    } catch (error) {
      this.check(PROBE_TIMEOUT_MS).catch(() => undefined);
      throw error;
    }
  }

  /** Checks Temporal by reading the task queue's owner. If Temporal has lost that record, this also writes it again. */
  async state(): Promise<TemporalState> {
    const probe = this.call((client) => this.requireOwnTaskQueue(client), PROBE_TIMEOUT_MS);
    return pTimeout(probe, { milliseconds: PROBE_TIMEOUT_MS }).then(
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

  /** Only one check runs at a time, and concurrent callers share its result. */
  private check(timeoutMs: number): Promise<Connected> {
    return (this.checking ??= this.prepare(timeoutMs).then(
      (connected) => {
        this.checking = this.lastFailure = undefined;
        return (this.checked = connected);
      },
      (error: unknown) => {
        this.checking = this.checked = undefined;
        this.lastFailure = error;
        throw error;
      },
    ));
  }

  private async prepare(timeoutMs: number): Promise<Connected> {
    const { client, connection } = await (this.connecting ??= this.connect());
    const { namespace } = this.settings;
    const { config } = await within(timeoutMs, connection, () =>
      connection.workflowService.describeNamespace({ namespace }),
    ).catch((error: unknown) => {
      if (hasCode(error, GRPC.permissionDenied, GRPC.unauthenticated)) throw denied(error);
      if (!hasCode(error, GRPC.notFound)) throw error;
      throw new TemporalSetupError(
        `Temporal has no namespace ${namespace}. Correct TEMPORAL_NAMESPACE, or run: temporal operator namespace create --namespace ${namespace}`,
      );
    });
    const { serverVersion } = await within(timeoutMs, connection, () =>
      connection.workflowService.getSystemInfo({}),
    );
    if (serverVersion && serverVersion.localeCompare(OLDEST_SERVER, 'en', { numeric: true }) < 0) {
      throw new TemporalUnfitError(
        `TEMPORAL_ADDRESS has a server of version ${serverVersion}. Use ${OLDEST_SERVER} or later.`,
      );
    }
    await within(timeoutMs, connection, () => this.requireOwnTaskQueue(client));
    await registerSearchAttributes(
      client,
      connection,
      Object.values(config?.customSearchAttributeAliases ?? {}),
    );
    return { client, connection };
  }

  private async requireOwnTaskQueue(client: Client): Promise<void> {
    try {
      await requireOwnTaskQueue(client, this.settings.taskQueue, this.installationId);
    } catch (error) {
      if (error instanceof TaskQueueTakenError) this.refuse(error);
      throw hasCode(error, GRPC.permissionDenied, GRPC.unauthenticated) ? denied(error) : error;
    }
  }

  private async connect(): Promise<Connected> {
    try {
      const connection = await NativeConnection.connect(this.settings.connection);
      return { connection, client: new Client({ connection, namespace: this.settings.namespace }) };
    } catch (error) {
      this.connecting = undefined;
      // When the server refuses the first call, the native client gives the status only as text.
      throw /does not have (permission|valid authentication)/.test(String(error)) ? denied(error) : error;
    }
  }
}
