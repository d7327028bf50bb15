import { randomUUID } from 'node:crypto';
import type { Announcer } from '../connection/announcer.js';
import type { Database } from '../connection/database.js';
import { statement } from '../connection/statement.js';
import { isHeld, isPaused } from './facts.js';

const renew = statement(`
  WITH renewed AS (
    INSERT INTO processes VALUES ($id, $isSender, $fault, $keyId, now() + interval '15 seconds')
    ON CONFLICT (id) DO UPDATE SET fault = excluded.fault, expires_at = excluded.expires_at
  )
  SELECT now(), EXISTS (
    SELECT FROM processes WHERE expires_at > now() AND id <> $id AND is_sender AND fault IS NULL
  ) AS "hasFitPeer"`);

const COUNT_SENDERS = `
  SELECT count(*)::integer AS running, count(*) FILTER (WHERE fault = 'resolver')::integer AS without_resolver,
         count(*) FILTER (WHERE fault = 'way_out')::integer AS without_way_out
  FROM processes WHERE expires_at > now() AND is_sender`;

type SenderCounts = Record<'running' | 'without_resolver' | 'without_way_out', number>;

/** One receiver for each host, from among those that took a delivery last. */
const FIND_WITNESSES = `
  SELECT url FROM (
    SELECT DISTINCT ON (url_host(url)) url, last_success_at FROM (
      SELECT url, last_success_at FROM receiver_health, LATERAL (SELECT * FROM receivers WHERE id = receiver_id LIMIT 1) r
      WHERE last_success_at > now() - interval '1 day' AND account_id <> $1
        AND disabled_at IS NULL AND NOT ${isPaused('r')} AND NOT ${isHeld('r')}
      ORDER BY last_success_at DESC LIMIT 200
    ) recent ORDER BY url_host(url), last_success_at DESC
  ) hosts ORDER BY last_success_at DESC LIMIT 20`;

export interface Declaration {
  isSender: boolean;
  /** What keeps it from getting out. */
  fault?: string;
  /** Of the key that it encrypts with. */
  keyId: string;
}

interface Declared {
  now: Date;
  /** Whether another process could send in this one's place. */
  hasFitPeer: boolean;
}

/** The processes that are running. While none that sends can get out, dispatchers leave the deliveries in the queue. */
export class ProcessStore {
  private readonly id = randomUUID();
  private fault?: string;

  constructor(
    private readonly db: Database,
    private readonly announcer: Announcer,
  ) {}

  /** Stands for fifteen seconds. */
  async declare({ fault, ...process }: Declaration): Promise<Declared> {
    const [declared] = await this.db.query<Declared>(...renew({ id: this.id, fault, ...process }));
    if (fault !== this.fault) this.announcer.leaseEnded();
    this.fault = fault;
    return declared as Declared;
  }

  async countSenders(): Promise<SenderCounts> {
    return (await this.db.query<SenderCounts>(COUNT_SENDERS))[0] as SenderCounts;
  }

  async withdraw(): Promise<void> {
    await this.db.query('DELETE FROM processes WHERE id = $1 OR expires_at < now()', [this.id]);
  }

  /** The URLs of other accounts' receivers that work, by which our own way out is told from a receiver's fault. */
  async findWitnesses(exceptAccountId: string): Promise<string[]> {
    return (await this.db.query<{ url: string }>(FIND_WITNESSES, [exceptAccountId])).map(({ url }) => url);
  }
}
