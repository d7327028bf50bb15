import { randomUUID } from 'node:crypto';
import type { Announcer } from '../connection/announcer.js';
import type { Database } from '../connection/database.js';
import { statement } from '../connection/statement.js';
import { isHeld, isPaused } from './facts.js';

const renew = statement(`
  WITH renewed AS (
    INSERT INTO processes (id, is_sender, is_direct, fault, key_id, expires_at)
    VALUES ($id, $isSender, $isDirect, $fault, $keyId, now() + interval '15 seconds')
    ON CONFLICT (id) DO UPDATE SET fault = excluded.fault, expires_at = excluded.expires_at
  )
  SELECT now(), coalesce(json_agg(json_build_object('isDirect', is_direct, 'isFit', fault IS NULL)), '[]') AS peers
  FROM processes WHERE expires_at > now() AND id <> $id AND is_sender`);

const COUNT_SENDERS = `
  SELECT count(*)::integer AS running, count(*) FILTER (WHERE fault = 'resolver')::integer AS without_resolver,
         count(*) FILTER (WHERE fault = 'way_out')::integer AS without_way_out
  FROM processes WHERE expires_at > now() AND is_sender`;

type SenderCounts = Record<'running' | 'without_resolver' | 'without_way_out', number>;

/** One receiver for each host that took a delivery lately: the ten newest, and then ten others at random. */
const FIND_WITNESSES = `
  SELECT url FROM (
    SELECT url, row_number() OVER (ORDER BY last_success_at DESC) AS place FROM (
      SELECT DISTINCT ON (url_host(url)) url, last_success_at FROM (
        SELECT url, last_success_at FROM receiver_health, LATERAL (SELECT * FROM receivers WHERE id = receiver_id LIMIT 1) r
        WHERE last_success_at > now() - interval '1 day' AND account_id <> $1
          AND disabled_at IS NULL AND NOT ${isPaused('r')} AND NOT ${isHeld('r')}
        ORDER BY last_success_at DESC LIMIT 500
      ) recent ORDER BY url_host(url), last_success_at DESC
    ) hosts
  ) ranked ORDER BY least(place, 11), random() LIMIT 20`;

export interface Declaration {
  isSender: boolean;
  /** Whether it makes first attempts with no workflow. */
  isDirect: boolean;
  /** What keeps it from getting out. */
  fault?: string;
  /** Of the key that it encrypts with. */
  keyId: string;
}

/** Another process that sends. */
export interface Peer {
  isDirect: boolean;
  /** Whether it trusts its own resolver and network. */
  isFit: boolean;
}

interface Declared {
  now: Date;
  peers: Peer[];
}

/** The processes that are running. */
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
    if (fault !== this.fault) this.announcer.holdLifted();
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
