import { PLATFORM_ACCOUNT } from '../domain/account.js';
import type { Database } from './connection/database.js';
import { underHost } from './receivers/overview-store.js';
import { statement } from './statement.js';

/** Each of these has an index on `account_id`. */
const TABLES_OF_ACCOUNTS = ['receivers', 'events', 'holds', 'api_keys', 'audit_log'];

const hasAny = (rows: string): string => `(SELECT true FROM (${rows} LIMIT 1) first)`;

/** A notice has its receiver's id in place of a run's, so notices are not found by that. */
const search = statement(`
  SELECT (
    SELECT coalesce(json_agg(json_build_object('event_id', id, 'run_id', run_id, 'account_id', account_id) ORDER BY accepted_at), '[]')
    FROM events WHERE id = ANY ($ids::uuid[] || ARRAY(
      SELECT id FROM events WHERE run_id = ANY ($ids) AND account_id <> '${PLATFORM_ACCOUNT}'
      UNION ALL SELECT event_id FROM deliveries WHERE id = ANY ($ids)
    ))
  ) AS events, (
    SELECT coalesce(json_agg(json_build_object('id', id, 'account_id', account_id, 'host', url_host(origin)) ORDER BY created_at), '[]')
    FROM receivers WHERE id = ANY ($ids)
  ) AS receivers, ARRAY(
    SELECT word FROM unnest($accountIds::text[]) word
    WHERE coalesce(${TABLES_OF_ACCOUNTS.map((table) => hasAny(`SELECT FROM ${table} WHERE account_id = word`)).join()})
  ) AS accounts, ARRAY(
    SELECT word FROM unnest($hosts::text[]) word
    WHERE coalesce(${hasAny(underHost('word'))}, ${hasAny('SELECT FROM holds WHERE host = word')})
  ) AS hosts`);

export interface Found {
  events: { event_id: string; run_id: string | null; account_id: string }[];
  receivers: { id: string; account_id: string; host: string }[];
  accounts: string[];
  hosts: string[];
}

/** An operator's search, across accounts. */
export class SearchStore {
  constructor(private readonly db: Database) {}

  /** An id may be that of a run, an event, a delivery or a receiver. */
  async find(terms: Record<'ids' | 'accountIds' | 'hosts', string[]>): Promise<Found> {
    return (await this.db.query<Found>(...search(terms)))[0] as Found;
  }
}
