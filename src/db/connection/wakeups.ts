import pg from 'pg';
import type { Connection } from './connection.js';

export type Wakers = Record<'olesa_news', (payload: string) => void>;

const RECONNECT_MS = 1_000;

/**
 * Listens until the returned function is called. Wake-ups only shorten a wait: some are missed while the
 * connection is down, so whoever is woken must also look for work from time to time. `onFailure` is
 * called once for each spell without a listening connection, with the error that began it.
 */
export function listenForWakeups(
  { config }: Connection,
  handlers: Wakers,
  onFailure: (error: unknown) => void,
): () => Promise<void> {
  let client: pg.Client;
  let retry: NodeJS.Timeout | undefined;
  let stopped = false;
  let failing = false;

  function connect(): void {
    const next = new pg.Client(config);
    client = next;
    function fail(error: unknown): void {
      if (!failing && !stopped) onFailure(error);
      failing = true;
      void next.end();
    }
    next.on('notification', ({ channel, payload = '' }) => handlers[channel as keyof Wakers](payload));
    next.on('error', fail);
    next.once('end', () => {
      if (!stopped) retry = setTimeout(connect, RECONNECT_MS);
    });
    next
      .connect()
      .then(() =>
        next.query(
          Object.keys(handlers)
            .map((channel) => `LISTEN ${channel};`)
            .join(''),
        ),
      )
      .then(() => (failing = false), fail);
  }

  connect();
  return async () => {
    stopped = true;
    clearTimeout(retry);
    await client.end();
  };
}
