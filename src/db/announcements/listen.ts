import { once } from 'node:events';
import { setTimeout } from 'node:timers/promises';
import pg from 'pg';
import { DB_CONNECT_TIMEOUT_MS } from '../../domain/deadlines.js';
import type { Connection } from '../connection/connection.js';

const RECONNECT_MS = 1_000;
/** A load balancer may silently drop an idle connection, so `LISTEN` is repeated this often. */
const KEEP_ALIVE_MS = 10_000;

/**
 * Listens until the returned function is called. Wake-ups are lost while the connection is down, so the caller must
 * also poll for work.
 */
export function listenForWakeups(
  { config }: Connection,
  wake: (payload: string) => void,
  trouble: { found: (fields: { err: unknown }) => void; mended: () => void },
): () => void {
  const stopping = new AbortController();
  const { signal } = stopping;
  const sleep = (ms: number): Promise<unknown> =>
    setTimeout(ms, undefined, { signal }).catch(() => undefined);

  async function listen(client: pg.Client): Promise<void> {
    await client.connect();
    while (!signal.aborted) {
      await client.query('LISTEN olesa_news');
      trouble.mended();
      await sleep(KEEP_ALIVE_MS);
    }
  }

  async function keepListening(): Promise<void> {
    while (!signal.aborted) {
      const client = new pg.Client({ ...config, query_timeout: DB_CONNECT_TIMEOUT_MS });
      client.on('notification', ({ payload = '' }) => wake(payload)).on('error', () => undefined);
      const broken = once(client, 'end');
      await Promise.race([listen(client), broken]).catch((err: unknown) => trouble.found({ err }));
      void client.end();
      await sleep(RECONNECT_MS);
    }
  }

  void keepListening();
  return () => stopping.abort();
}
