import type { ObjectLiteral, SelectQueryBuilder } from 'typeorm';
import { type Cursor, CURSOR_MESSAGE } from '../domain/cursor.js';
import { invalid } from '../domain/problem.js';

export interface PageRequest {
  limit: number;
  /** Counted from the cursor, if there is one. */
  offset: number;
  cursor?: Cursor;
}

export interface Page<T> {
  items: T[];
  limit: number;
  offset: number;
  /** Null at the end. */
  next: Cursor | null;
}

/**
 * Reads a page of the rows that `matching` finds, newest first. The key breaks ties between equal times. One extra row
 * is read to learn whether there are more, so no count is needed. The ids are selected first, because otherwise
 * PostgreSQL would compute the virtual columns for every row that the offset skips.
 */
export async function readPage<T extends ObjectLiteral>(
  matching: SelectQueryBuilder<T>,
  [timeProperty, keyProperty]: [keyof T & string, keyof T & string],
  { limit, offset, cursor }: PageRequest,
): Promise<Page<T>> {
  const { alias, expressionMap } = matching;
  const [time, key] = [`${alias}.${timeProperty}`, `${alias}.${keyProperty}`];

  const ids = matching.clone().select(`${alias}.id`).orderBy(time, 'DESC').addOrderBy(key, 'DESC');
  if (cursor) {
    const isUuid = expressionMap.mainAlias?.metadata.findColumnWithPropertyName(keyProperty)?.type === 'uuid';
    if (!cursor.id || cursor.id.includes('-') !== isUuid)
      throw invalid({ field: 'cursor', message: CURSOR_MESSAGE });
    ids.andWhere(`(${time}, ${key}) < (to_timestamp(0) + :place * interval '1 microsecond', :id)`, cursor);
  }
  ids.limit(limit + 1).offset(offset);

  // No index has the order of `place`. If one had, the planner could walk all of it to save sorting a few rows.
  const { entities, raw } = await matching
    .where(`${alias}.id = ANY (ARRAY(${ids.getQuery()}))`, ids.getParameters())
    .addSelect(`CAST(extract(epoch FROM ${time}) * 1000000 AS bigint)`, 'place')
    .addSelect(`CAST(${key} AS text)`, 'id')
    .orderBy('place', 'DESC')
    .addOrderBy(key, 'DESC')
    .getRawAndEntities<Cursor>();
  const last = entities.length > limit ? raw[limit - 1] : undefined;
  return {
    items: entities.slice(0, limit),
    limit,
    offset,
    next: last ? { place: last.place, id: last.id } : null,
  };
}

/**
 * A position in a batched read of the journal. The time is read as text, because a `Date` would lose its microseconds.
 */
export interface WalkPlace {
  at: string | Date;
  seq: string;
}

export const WALK_START: WalkPlace = { at: '-infinity', seq: '0' };
