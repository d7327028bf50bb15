/** Helpers for batch requests, in which each item succeeds or fails on its own. */
import { z } from 'zod';
import { Problem } from '../../domain/problem.js';
import { refTo } from './named-schemas.js';
import { problemReply } from './schemas.js';

const MAX_BATCH = 500;

/** Validates only the list. `item` is used for OpenAPI, and the handler must validate each item itself. */
export function listOf(name: string, item: z.ZodType): z.ZodType<unknown[]> {
  return z
    .array(z.unknown().meta(refTo(item)), `Give a list of ${name}.`)
    .max(MAX_BATCH, `Send at most ${MAX_BATCH} ${name} in a batch.`);
}

export interface BatchReply<T> {
  results: (T | { error: Problem })[];
}

const refusalReply = z.object({ error: problemReply }).meta({ id: 'RefusedItem' });

export function batchReply(result: z.ZodType): z.ZodType {
  return z.object({ results: z.array(z.union([result, refusalReply])) });
}

/** Passes the valid items to `work`, and returns a result for every item in the original order. */
export async function answerEach<Item, Result>(
  items: (Item | Problem)[],
  work: (good: Item[]) => Promise<(Result | Problem)[]>,
): Promise<BatchReply<Result>> {
  const answers = await work(items.filter((item): item is Item => !(item instanceof Problem)));
  const results = items.map((item) =>
    item instanceof Problem ? item : (answers.shift() as Result | Problem),
  );
  return { results: results.map((result) => (result instanceof Problem ? { error: result } : result)) };
}
