export interface PageRequest {
  limit: number;
  offset: number;
}

export interface Page<T> extends PageRequest {
  items: T[];
  hasMore: boolean;
}

export interface Window {
  take: number;
  skip: number;
}

/** Reads one row past the page to learn whether there is more, and never counts. */
export async function readPage<T>(
  { limit, offset }: PageRequest,
  find: (window: Window) => Promise<T[]>,
): Promise<Page<T>> {
  const rows = await find({ take: limit + 1, skip: offset });
  return { items: rows.slice(0, limit), limit, offset, hasMore: rows.length > limit };
}

/** How far a walk through a journal has come. The time is text, which keeps its microseconds. */
export interface JournalPlace {
  createdAt: string;
  seq: string;
}

export const JOURNAL_START: JournalPlace = { createdAt: '-infinity', seq: '0' };
