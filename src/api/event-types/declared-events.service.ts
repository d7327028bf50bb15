import { setTimeout } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import { EventStore } from '../../db/events/event-store.js';
import { EventTypeStore, type TypeRules } from '../../db/events/event-type-store.js';
import type { Origin } from '../../db/events/insert-events.js';
import { ReportStore } from '../../db/events/report-store.js';
import { mismatchOf } from '../../domain/data-schema/data-schema.js';
import type { DeclaredEvent } from '../../domain/declared-event.js';
import { declaredIdOf } from '../../domain/event.js';
import { invalid, type Problem } from '../../domain/problem.js';
import type { Acceptance } from '../../domain/report.js';

/** After checking a batch's events for this long, other requests get a turn. */
const LONGEST_TURN_MS = 20;

function refusalOf({ type, account_id, data }: DeclaredEvent, rules?: TypeRules): Problem | undefined {
  if (!rules)
    return invalid({
      field: 'type',
      message: `Declare this type first: PUT /v1/platform/event-types/${type}`,
    });
  if (rules.hiddenFrom.includes(account_id))
    return invalid({ field: 'account_id', message: `This account is not among the accounts of ${type}.` });
  return mismatchOf('data', data, rules.schema);
}

/** Accepts the events that their types allow. */
@Injectable()
export class DeclaredEventsService {
  constructor(
    private readonly types: EventTypeStore,
    private readonly events: EventStore,
    private readonly reports: ReportStore,
  ) {}

  async acceptOne(event: DeclaredEvent, origin: Origin): Promise<Acceptance> {
    const refusal = (await this.refusalsOf([event])).get(event);
    if (refusal) throw refusal;
    return this.reports.acceptOne(event, origin);
  }

  /** Answers each event, in order. */
  async accept(events: DeclaredEvent[], origin: Origin): Promise<(Acceptance | Problem)[]> {
    const refusals = await this.refusalsOf(events);
    const answers = await this.reports.accept(
      events.filter((event) => !refusals.has(event)),
      origin,
    );
    return events.map((event) => refusals.get(event) ?? (answers.shift() as Acceptance | Problem));
  }

  private async refusalsOf(events: DeclaredEvent[]): Promise<Map<DeclaredEvent, Problem>> {
    const rules = await Promise.all(events.map((event) => this.types.rulesFor(event)));
    const refused: [DeclaredEvent, Problem][] = [];
    let turnBegan = performance.now();
    for (const [n, event] of events.entries()) {
      const busyMs = performance.now() - turnBegan;
      if (busyMs > LONGEST_TURN_MS) {
        await setTimeout(busyMs / 2);
        turnBegan = performance.now();
      }
      const refusal = refusalOf(event, rules[n]);
      if (refusal) refused.push([event, refusal]);
    }
    // A repeat of an accepted event is a duplicate, even if its type has changed or was deleted in the meantime.
    const stored = await this.events.storedAmong(refused.map(([event]) => declaredIdOf(event)));
    return new Map(refused.filter(([event]) => !stored.has(declaredIdOf(event))));
  }
}
