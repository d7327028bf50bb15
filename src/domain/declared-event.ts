/** The types of event that the platform declares, and what it sends to make one. */
import { z } from 'zod';
import { accountId, NOT_AN_OBJECT, printable, recentTime } from './fields.js';
import { RUN_STATUSES } from './report.js';

const MAX_DATA_BYTES = 200 * 1024;
const NAME_MESSAGE =
  'Use up to 128 of a-z, 0-9 and _, in two or more parts joined by dots, such as balance.low.';
const RESERVED = new RegExp(`^(receiver\\.|webhook\\.|agent\\.run\\.(${RUN_STATUSES.join('|')})$)`);

/** Of any type, the service's own too. */
export const typeName = z
  .string(NAME_MESSAGE)
  .max(128, NAME_MESSAGE)
  .regex(/^[a-z\d_]+(\.[a-z\d_]+)+$/, NAME_MESSAGE);

export const declaredName = typeName.refine(
  (name) => !RESERVED.test(name),
  "The three run types, receiver.* and webhook.* are the service's own. Use another name.",
);

export type EventData = Record<string, unknown>;

/** Where there is a number that JSON's reader may have rounded, which is any from 2^53 on. */
function pathOfUnsafeNumber(value: unknown): string[] | undefined {
  if (typeof value === 'number') return Math.abs(value) > Number.MAX_SAFE_INTEGER ? [] : undefined;
  for (const [name, member] of typeof value === 'object' && value ? Object.entries(value) : []) {
    const path = pathOfUnsafeNumber(member);
    if (path) return [name.slice(0, 100), ...path];
  }
  return undefined;
}

/** It is passed on as it came. A record's schema would drop a member that is named `__proto__`. */
const data = z
  .unknown()
  .meta({ type: 'object', additionalProperties: true })
  .superRefine((value, context) => {
    const refuse = (message: string, path: string[] = []): void =>
      context.addIssue({ code: 'custom', message, path });
    if (typeof value !== 'object' || value === null || Array.isArray(value)) refuse('Give a JSON object.');
    else if (Buffer.byteLength(JSON.stringify(value)) > MAX_DATA_BYTES)
      refuse('Give at most 200 KiB of JSON.');
    else {
      const path = pathOfUnsafeNumber(value);
      if (path) refuse('A number of this size can lose digits. Send it as a string.', path);
    }
  }) as z.ZodType<EventData>;

export const declaration = z.strictObject(
  {
    description: z.strictObject(
      { en: printable(1, 500), ru: printable(1, 500) },
      'Give an object with "en" and "ru".',
    ),
    example: data,
  },
  NOT_AN_OBJECT,
);

export interface EventTypeInfo extends z.output<typeof declaration> {
  name: string;
}

export const declaredEvent = z.strictObject(
  {
    account_id: accountId,
    type: declaredName,
    key: printable(1, 256).describe('Makes it safe to repeat, for this account and type.'),
    data,
    created_at: recentTime.nullish(),
  },
  NOT_AN_OBJECT,
);
export type DeclaredEvent = z.output<typeof declaredEvent>;
