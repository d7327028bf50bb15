import 'reflect-metadata';
import { Column, Entity, PrimaryColumn } from 'typeorm';
import type { DeliveryStatus, Trigger } from '../domain/delivery.js';
import type { EventType } from '../domain/event.js';
import type { AttemptError } from '../domain/outcome.js';

/** The migrations own the schema. These map the columns that are read or written through repositories. */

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

@Entity('receivers')
export class Receiver {
  @PrimaryColumn('uuid') id!: string;
  @Column('text') accountId!: string;
  @Column('text') url!: string;
  /** Null once disabled: nothing will be signed with it again. */
  @Column('text', { select: false }) sealedSecret!: string | null;
  @Column('timestamptz') createdAt!: Date;
  @Column('timestamptz') disabledAt!: Date | null;
}

@Entity('events')
export class StoredEvent {
  @PrimaryColumn('uuid') id!: string;
  @Column('text') accountId!: string;
  @Column('bytea') body!: Buffer;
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
  @Column('text') eventType!: EventType;
  @Column('uuid') runId!: string;
  @Column('text') trigger!: Trigger;
  @Column('text') status!: DeliveryStatus;
  @Column('integer') attempts!: number;
  @Column('integer') httpStatus!: number | null;
  @Column('text') error!: AttemptError | null;
  @Column('timestamptz') createdAt!: Date;
  @Column('timestamptz') lastAttemptAt!: Date | null;
  @Column('timestamptz') nextAttemptAt!: Date | null;
  @Column('boolean') started!: boolean;
}

export const ENTITIES = [ApiKey, Receiver, StoredEvent, Delivery];
