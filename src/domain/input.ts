import type { z } from 'zod';
import { invalidInput, type Problem } from './problem.js';

type Container = Record<PropertyKey, unknown>;

/** Go and others write null for a field that is not set, and PHP writes `[]` for an empty object. */
function mendEmptyValue(input: unknown, issue: z.core.$ZodIssue): boolean {
  const name = issue.path.at(-1);
  const holder = issue.path.slice(0, -1).reduce((value, step) => (value as Container | null)?.[step], input);
  if (typeof name !== 'string' || typeof holder !== 'object' || holder === null) return false;

  const value = (holder as Container)[name];
  const wantsObject = issue.code === 'invalid_type' && ['object', 'record'].includes(issue.expected);
  if (value === null) return Reflect.deleteProperty(holder, name);
  return wantsObject && Array.isArray(value) && value.length === 0 && Reflect.set(holder, name, {});
}

/** Validates a caller's input. Where the schema refuses them, a null counts as absent and `[]` counts as `{}`. */
export function readInput<T>(schema: z.ZodType<T>, input: unknown): T | Problem {
  let result = schema.safeParse(input);
  const mended = result.error?.issues.filter((issue) => mendEmptyValue(input, issue));
  if (mended?.length) result = schema.safeParse(input);
  return result.success ? result.data : invalidInput(result.error.issues);
}
