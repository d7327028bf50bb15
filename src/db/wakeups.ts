import pg from 'pg';
import { DB_CONNECT_TIMEOUT_MS } from '../domain/deadlines.js';

/** `olesa_queue`: a delivery waits for a turn. `olesa_cancel`: a workflow's cancellation is owed. */
export type Channel = 'olesa_queue' | 'olesa_cancel';

const RECONNECT_MS = 1_000;

/** The SQL call that wakes every process's listener when its transaction commits. */
export function notify(channel: Channel): string {
  return `pg_notify('${channel}', '')`;
}

/**
 * Listens until the returned function is called. Wake-ups only shorten a wait: some are missed while the
 * connection is down, so whoever is woken must also look for work from time to time. `onFailure` is
 * called once for each spell without a listening connection, with the error that began it.
 */
export function listenForWakeups(
  url: string,
  handlers: Record<Channel, () => void>,
  onFailure: (error: unknown) => void,
): () => Promise<void> {
  let client: pg.Client;
  let retry: NodeJS.Timeout | undefined;
  let stopped = false;
  let failing = false;

  function connect(): void {
    const next = new pg.Client({
      connectionString: url,
      connectionTimeoutMillis: DB_CONNECT_TIMEOUT_MS,
      keepAlive: true,
    });
    client = next;
    function fail(error: unknown): void {
      if (!failing && !stopped) onFailure(error);
      failing = true;
      void next.end();
    }
    next.on('notification', ({ channel }) => handlers[channel as Channel]());
    next.on('error', fail);
    next.once('end', () => {
      if (!stopped) retry = setTimeout(connect, RECONNECT_MS);
    });
    next
      .connect()
      .then(() => next.query('LISTEN olesa_queue; LISTEN olesa_cancel'))
      .then(() => (failing = false), fail);
  }

  connect();
  return async () => {
    stopped = true;
    clearTimeout(retry);
    await client.end();
  };
}
