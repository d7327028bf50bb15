import type { AttemptError } from '../../domain/outcome.js';
import type { Query } from '../connection/database.js';
import { WALK_START, type WalkPlace } from '../paging.js';
import type { ReceiverRef } from '../receivers/receiver-store.js';
import { wantedAmong } from '../receivers/selections.js';
import { walkPending, walkSucceeded, walkUndelivered } from './redeliveries.sql.js';

export interface Recovery {
  /** The receiver whose undelivered events are sent. By default it is the target receiver. */
  from?: ReceiverRef;
  /** Bounds on an entry's last change. With `goesByCreation`, bounds on the creation of any entry of the same event. */
  since?: Date;
  until?: Date;
  goesByCreation?: boolean;
  error?: AttemptError;
  /** Skips events that are delivered or pending at any other receiver of the account. */
  skipsDeliveredElsewhere?: boolean;
  /** Also cancels the deliveries that wait for a retry, and sends their events now. */
  includePending?: boolean;
  /** Also sends the events that were delivered. */
  includeSucceeded?: boolean;
  /** Selects the events that failed since this time, and that the period and `error` would leave out. */
  othersSince?: Date;
  /** Only counts. */
  dryRun?: boolean;
}

/**
 * Who asked for a recovery. Only the customer may redeliver what an operator cancelled, and the service redelivers an
 * event only a few times.
 */
export type Asker = 'customer' | 'platform' | 'service';

type Walked = WalkPlace & {
  id: string;
  eventId: string;
  eventType: string;
  kind: string;
  isSelected: boolean;
};

export interface Batch {
  /** The entries to redeliver. */
  ids: string[];
  /** Whether they are pending, and so must be cancelled first. */
  arePending: boolean;
  /** Where the next batch begins. Undefined after the last batch. */
  next?: Position;
}

export interface Position {
  stage: number;
  place?: WalkPlace;
}

/** Finds the entries that a recovery sends, one batch at a time. Entries that change after `now` are left out. */
export class RecoveryWalk {
  private readonly stages: (typeof walkUndelivered | typeof walkPending | typeof walkSucceeded)[];

  constructor(
    private readonly to: ReceiverRef,
    private readonly recovery: Recovery,
    private readonly terms: { asker: Asker; now: string },
  ) {
    const { includeSucceeded, includePending } = recovery;
    this.stages = [
      ...(includeSucceeded ? [walkSucceeded] : []),
      walkUndelivered,
      ...(includePending ? [walkPending] : []),
    ];
  }

  async read(query: Query, { stage, place }: Position): Promise<Batch> {
    const { to, terms } = this;
    const { from = to, since = '-infinity', until = 'infinity', error } = this.recovery;
    const { goesByCreation = false, skipsDeliveredElsewhere = false, othersSince } = this.recovery;
    const walk = this.stages[stage] as (typeof this.stages)[number];
    // An entry never changes before it is created, so `since` is a safe start for both kinds of period.
    const { at, seq } =
      place ?? (walk === walkUndelivered ? { at: othersSince ?? since, seq: '0' } : WALK_START);
    const selection = {
      since,
      until,
      goesByCreation,
      skipsDeliveredElsewhere,
      error,
      asker: terms.asker,
      takesOthers: othersSince !== undefined,
    };
    const walked = await query<Walked>(
      ...walk({ ...selection, to: to.id, from: from.id, changedBefore: terms.now, at, seq }),
    );
    const wanted = await wantedAmong(
      query,
      to.id,
      walked.filter(({ isSelected }) => isSelected),
    );
    const nextStage = stage + 1 < this.stages.length ? { stage: stage + 1 } : undefined;
    return {
      ids: wanted.map(({ id }) => id),
      arePending: walk === walkPending,
      next: walked.length > 0 ? { stage, place: walked.at(-1) } : nextStage,
    };
  }
}

export const FIRST_BATCH: Position = { stage: 0 };
