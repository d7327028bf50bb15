/**
 * SQL for the question "does this receiver want this event?". Accepting, recovering and counting all use this file.
 * `receiver` is the alias of a row with the `FILTER_COLUMNS`.
 */

/** SQL for the properties of an event that filters look at. An event without a kind, such as a notice, has the kind ''. */
export interface EventColumns {
  type: string;
  kind: string;
}

export const FILTER_COLUMNS = 'event_types, kinds';

export const wantsType = (receiver: string, { type }: EventColumns): string =>
  `${type} = ANY (${receiver}.event_types)`;

/** A receiver either takes all kinds or lists some. An event without a kind always passes. */
const kindCases = (receiver: string, { kind }: EventColumns): string[] => [
  `${receiver}.kinds IS NULL`,
  `${receiver}.kinds IS NOT NULL AND ${kind} = ANY (${receiver}.kinds || ''::text)`,
];

export const wantsKind = (receiver: string, event: EventColumns): string =>
  `(${kindCases(receiver, event).join(' OR ')})`;

/**
 * The whole rule, as cases that exclude each other. A count runs one query for each case, because an index cannot
 * serve their OR. Add a new filter here, and to the accept statement, which records which filter refused an event.
 */
export const wantedCases = (receiver: string, event: EventColumns): string[] =>
  kindCases(receiver, event).map((kindCase) => `${wantsType(receiver, event)} AND ${kindCase}`);

/** The `EventColumns` of a row of `deliveries`. */
export const eventOfEntry = (entry: string): EventColumns => ({
  type: `${entry}.event_type`,
  kind: `${entry}.kind`,
});

/** Whether the receiver with this id wants the event of a journal entry. */
export const isWantedBy = (receiverId: string, entry: string): string => `(
  SELECT ${wantedCases('receivers', eventOfEntry(entry)).join(' OR ')} FROM receivers WHERE id = ${receiverId}
)`;
