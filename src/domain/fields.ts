import { z } from 'zod';

/** Schemas of the fields that several requests share. Each message says what to send instead. */

export const NOT_AN_OBJECT = 'Send a JSON object.';

export const accountId = z
  .string('Give the account id as a string.')
  .regex(
    /^[A-Za-z0-9][A-Za-z0-9_.:@-]{0,127}$/,
    'Use 1 to 128 letters, digits and _ . : @ -, beginning with a letter or digit.',
  );

const UUID_MESSAGE = 'Give a UUID, such as 0b9e7c1e-5d0a-4c57-9a53-3f1f4d2b8a10.';

export const uuid = z
  .string(UUID_MESSAGE)
  .meta({ format: 'uuid' })
  .trim()
  .toLowerCase()
  .pipe(z.guid(UUID_MESSAGE));

export function oneOf<const T extends readonly string[]>(values: T): z.ZodEnum<{ [V in T[number]]: V }> {
  return z.enum(values, `Use one of: ${values.join(', ')}.`);
}

/** One line of text, measured in code points. */
export function printable(min: number, max: number): z.ZodType<string, string> {
  const message = `Give a string of ${min} to ${max} printable characters.`;
  const pattern = new RegExp(`^[^\\p{Cc}\\p{Cs}\\p{Zl}\\p{Zp}]{${min},${max}}$`, 'u');
  return z
    .string(message)
    .refine((text) => pattern.test(text), message)
    .meta({ minLength: min, maxLength: max });
}

const TIME_MESSAGE = 'Give an RFC 3339 time with its offset, such as 2026-09-22T09:00:00+00:00.';

/** RFC 3339, which also allows a space for the `T`, lower case, and a leap second. */
export const time = z
  .string(TIME_MESSAGE)
  .max(64, TIME_MESSAGE)
  .meta({ format: 'date-time' })
  .transform((text) =>
    text
      .trim()
      .toUpperCase()
      .replace(' ', 'T')
      .replace(/(T\d\d:\d\d):60/, '$1:59'),
  )
  .pipe(z.iso.datetime({ offset: true, error: TIME_MESSAGE }))
  .transform((text) => new Date(text));
