import type { ObjectLiteral, SelectQueryBuilder } from 'typeorm';

export interface PageRequest {
  limit: number;
  offset: number;
}

export interface Page<T> extends PageRequest {
  items: T[];
  hasMore: boolean;
}

/**
 * A page of the rows that `matching` finds, newest first by `order`: a time, and what parts equal times. It reads one row past the page to learn
 * whether there is more, and never counts. Ids come first, or computed columns would be worked out for every row that
 * the offset skips.
 */
export async function readPage<T extends ObjectLiteral>(
  matching: SelectQueryBuilder<T>,
  order: [time: keyof T & string, tieBreak: keyof T & string],
  { limit, offset }: PageRequest,
): Promise<Page<T>> {
  const { alias } = matching;
  for (const key of order) matching.addOrderBy(`${alias}.${key}`, 'DESC');
  const ids = matching
    .clone()
    .select(`${alias}.id`)
    .limit(limit + 1)
    .offset(offset);
  const rows = await matching
    .clone()
    .where(`${alias}.id = ANY (ARRAY(${ids.getQuery()}))`, ids.getParameters())
    .getMany();
  return { items: rows.slice(0, limit), limit, offset, hasMore: rows.length > limit };
}

/** How far a walk through a journal has come. The time is text, which keeps its microseconds. */
export interface JournalPlace {
  createdAt: string;
  seq: string;
}

export const JOURNAL_START: JournalPlace = { createdAt: '-infinity', seq: '0' };
