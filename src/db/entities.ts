import 'reflect-metadata';
import { Column, Entity, PrimaryColumn, PrimaryGeneratedColumn, VirtualColumn } from 'typeorm';
import type { Actor, AuditAction } from '../domain/audit.js';
import type { DeliveryStatus, Trigger } from '../domain/delivery.js';
import type { AttemptError, Hint } from '../domain/outcome.js';
import type { JobFacts } from '../scheduling/gate.js';
import { HEALTH_LAG_MS, type RecoveryFacts } from '../scheduling/health.js';
import { msOf } from './statement.js';
import { entryToTry } from './journal/redeliveries.sql.js';
import { isHeld, isPaused, jobFactsOf } from './queue/facts.js';

/** The migrations own the schema. These map the columns that are read or written through repositories. */

export const snakeCase = (name: string): string =>
  name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);

@Entity('api_keys')
export class ApiKey {
  @PrimaryColumn('uuid') id!: string;
  @Column('text') accountId!: string;
  @Column('bytea', { select: false }) keyHash!: Buffer;
  @Column('text') name!: string | null;
  @Column('text', { array: true }) scopes!: string[];
  @Column('timestamptz', { default: () => 'now()' }) createdAt!: Date;
  @Column('timestamptz') revokedAt!: Date | null;
}

function Health(column: string, type: 'timestamptz' | 'text' | 'json' = 'timestamptz'): PropertyDecorator {
  const query = (receiver: string): string =>
    `SELECT ${column} FROM receiver_health WHERE receiver_id = ${receiver}.id`;
  return VirtualColumn({ type, query });
}

/** The stored time may lag behind, so the attempts of the minute after it are looked at too. */
const lastEnded = (column: string, outcome: string): string => `greatest(${column}, (
  SELECT started_at + duration_ms * interval '1 ms' FROM attempts a
  WHERE a.receiver_id = receiver_health.receiver_id AND ${outcome}
    AND started_at BETWEEN ${column} - interval '5 minutes' AND ${column} + interval '${HEALTH_LAG_MS} ms'
    AND NOT (SELECT is_test FROM deliveries WHERE id = a.delivery_id)
  ORDER BY started_at DESC LIMIT 1
))`;

const RECOVERY_FACTS = `json_build_object(
  'trialAt', ${msOf('probe_at')}, 'recoverAt', ${msOf('recover_at')},
  'hasRecoverable', probe_at IS NOT NULL AND (${entryToTry('receiver_health.receiver_id', 'failing_since')}) IS NOT NULL
)`;

@Entity('receivers')
export class Receiver {
  @PrimaryColumn('uuid') id!: string;
  @Column('text') accountId!: string;
  @Column('text') url!: string;
  @Column('text') description!: string | null;
  @Column('text', { array: true }) eventTypes!: string[];
  /** Null once disabled: nothing will be signed with it again. */
  @Column('text') sealedSecret!: string | null;
  @Column('text') previousSealedSecret!: string | null;
  @Column('integer', { default: 1 }) version!: number;
  @Column('timestamptz') createdAt!: Date;
  @Column('timestamptz') graceEndsAt!: Date | null;
  @Column('timestamptz') disabledAt!: Date | null;
  /** Null for all kinds. */
  @Column('text', { array: true }) kinds!: string[] | null;
  @Column('text', { array: true }) headerNames!: string[];
  /** A JSON object, sealed like the secret. */
  @Column('text', { select: false }) sealedHeaders!: string | null;
  @Column('integer') maxPerMinute!: number | null;
  @Column('integer') maxConcurrent!: number | null;
  @Column('boolean', { default: false }) autoRecover!: boolean;
  /** Whether it was rotated or moved since it was made. */
  @Column('boolean', { default: false }) isAltered!: boolean;
  /** These two outlast a pause that has ended by itself, for a moment. */
  @Column('timestamptz') pausedAt!: Date | null;
  @Column('timestamptz') pausedUntil!: Date | null;
  @VirtualColumn({ type: 'boolean', query: isPaused }) isPaused!: boolean;
  @VirtualColumn({ type: 'boolean', query: isHeld }) isHeld!: boolean;
  @VirtualColumn({ type: 'text', query: (receiver) => `url_host(${receiver}.url)` }) host!: string;
  @Health('hint', 'text') lastHint!: Hint | null;
  @Health(lastEnded('last_success_at', 'a.error IS NULL')) lastSuccessAt!: Date | null;
  @Health(lastEnded('last_failure_at', 'a.error IS NOT NULL')) lastFailureAt!: Date | null;
  @Health('failing_since') failingSince!: Date | null;
  @Health(RECOVERY_FACTS, 'json') recovery!: RecoveryFacts | null;
}

@Entity('events')
export class StoredEvent {
  @PrimaryColumn('uuid') id!: string;
  @Column('text') accountId!: string;
  @Column('uuid') runId!: string | null;
  @Column('timestamptz') acceptedAt!: Date;
  /** Null once erased. */
  @Column('bytea') body!: Buffer | null;
  @Column('bytea') wholeOutput!: Buffer | null;
}

@Entity('deliveries')
export class Delivery {
  @PrimaryColumn('uuid') id!: string;
  /** Orders the deliveries that one transaction made. */
  @Column('bigint') seq!: string;
  @Column('text') accountId!: string;
  @Column('uuid') receiverId!: string;
  @Column('uuid') eventId!: string;
  @Column('text') eventType!: string;
  @Column('uuid') runId!: string | null;
  @Column('text') trigger!: Trigger;
  @Column('boolean') isTest!: boolean;
  @Column('uuid') redeliveryOf!: string | null;
  @Column('text') status!: DeliveryStatus;
  @Column('integer') attempts!: number;
  @Column('integer') httpStatus!: number | null;
  @Column('text') error!: AttemptError | null;
  @Column('timestamptz') createdAt!: Date;
  @Column('timestamptz') lastAttemptAt!: Date | null;
  @VirtualColumn({
    type: 'boolean',
    query: (entry) =>
      `${entry}.has_workflow OR (SELECT has_workflow FROM queue WHERE delivery_id = ${entry}.id) IS TRUE`,
  })
  hasWorkflow!: boolean;
  @VirtualColumn({
    type: 'uuid',
    query: (entry) => `
      SELECT id FROM deliveries WHERE event_id = ${entry}.event_id AND redelivery_of = ${entry}.id
      ORDER BY seq DESC LIMIT 1`,
  })
  redeliveredAs!: string | null;
  @VirtualColumn({
    type: 'boolean',
    query: (entry) => `SELECT body IS NULL FROM events WHERE id = ${entry}.event_id`,
  })
  isErased!: boolean;
  /** Null once it has ended. */
  @VirtualColumn({ type: 'json', query: jobFactsOf }) job!: JobFacts | null;
}

@Entity('attempts')
export class Attempt {
  @PrimaryColumn('uuid') deliveryId!: string;
  @PrimaryColumn('integer') number!: number;
  @Column('timestamptz') startedAt!: Date;
  @Column('integer') durationMs!: number;
  @Column('integer') httpStatus!: number | null;
  @Column('text') error!: AttemptError | null;
  @Column('text') hint!: Hint | null;
  @Column('text') host!: string | null;
}

@Entity('holds')
export class Hold {
  @PrimaryGeneratedColumn('uuid') id!: string;
  @Column('text') reason!: string;
  /** With neither of these, it covers everything. */
  @Column('text') accountId!: string | null;
  @Column('text') host!: string | null;
  @Column('timestamptz', { default: () => 'clock_timestamp()' }) createdAt!: Date;
}

@Entity('audit_log')
export class AuditEntry {
  @PrimaryColumn('bigint') id!: string;
  @Column('timestamptz') at!: Date;
  @Column('text') accountId!: string | null;
  /** Null in an entry of 0.3.0 or earlier, whose subject is its receiver. */
  @Column('text') subjectId!: string | null;
  @Column('uuid') receiverId!: string | null;
  @Column('text') host!: string | null;
  @Column('text') reason!: string | null;
  @Column('text') action!: AuditAction;
  @Column('text') actorType!: Actor['type'];
  @Column('text') actorId!: string | null;
  /** A key's name never changes, and is looked up. Any other is stored with the entry. */
  @VirtualColumn({
    type: 'text',
    query: (entry) => `SELECT CASE ${entry}.actor_type
      WHEN 'api_key' THEN (SELECT name FROM api_keys WHERE id = ${entry}.actor_id::uuid) ELSE ${entry}.actor_name END`,
  })
  shownName!: string | null;
  @Column('text', { array: true }) fields!: string[];
}

export const ENTITIES = [ApiKey, Receiver, StoredEvent, Delivery, Attempt, Hold, AuditEntry];
