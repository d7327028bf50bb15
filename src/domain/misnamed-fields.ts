import { z } from 'zod';

const SEPARATORS = /[\s_.:/\p{Pd}\p{Cf}]/gu;

/** No field's name is longer than this, so longer keys are skipped. That bounds the cost of the check. */
const LONGEST_NAME = 64;

const plain = (name: string): string => name.toLowerCase().replace(SEPARATORS, '');

/**
 * For a schema that drops unknown fields. Refuses an unknown field that differs from an absent field only in letter
 * case, separators or a final `s`. Dropping it would silently replace the sender's value with the default.
 */
export function refusingMisnamed<T extends z.ZodObject>(schema: T): z.ZodType<z.output<T>> {
  const fields = new Set(Object.keys(schema.shape));
  const fieldBySpelling = new Map(
    [...fields].flatMap((field) => {
      const name = plain(field);
      return [name, `${name}s`, name.replace(/s$/, '')].map((spelling) => [spelling, field] as const);
    }),
  );

  return z.preprocess((input, context) => {
    if (typeof input !== 'object' || input === null || Array.isArray(input)) return input;
    const named: string[] = [];
    for (const key of Object.keys(input)) {
      if (fields.has(key) || key.length > LONGEST_NAME) continue;
      const field = fieldBySpelling.get(plain(key));
      if (!field || Reflect.get(input, field) !== undefined || named.includes(field)) continue;
      named.push(field);
      context.addIssue({ code: 'custom', path: [key], message: `Name this field "${field}".` });
    }
    return input;
  }, schema);
}
