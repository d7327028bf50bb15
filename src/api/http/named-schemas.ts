/** A schema that is given `.meta({ id })` becomes a component of the OpenAPI document under that name. */
import { z } from 'zod';

type JsonSchema = z.core.JSONSchema.BaseSchema;

const uri = (name: string): string => `#/components/schemas/${name}`;

export function nameOf(schema: z.ZodType): string {
  const name = schema.meta()?.id;
  if (!name) throw new Error('Name this schema with .meta({ id })');
  return name;
}

export function refTo(schema: z.ZodType): { $ref: string } {
  return { $ref: uri(nameOf(schema)) };
}

/** Removes the constraints that Zod adds to every integer and UUID. Client generators would turn them into code. */
function tidy({ jsonSchema }: { jsonSchema: JsonSchema }): void {
  if (jsonSchema.minimum === Number.MIN_SAFE_INTEGER) delete jsonSchema.minimum;
  if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
  if (jsonSchema.format === 'uuid') delete jsonSchema.pattern;
}

/**
 * Reply schemas are converted as input too. That allows unknown fields, so clients accept fields that are added later.
 */
const CONVERSION = { io: 'input', override: tidy } as const;

const embeddable = ({ $schema, $id, ...schema }: JsonSchema): JsonSchema => schema;

/** Returns a reference if the schema has a name, and otherwise the inline schema. */
export function describe(schema: z.ZodType): JsonSchema {
  return schema.meta()?.id ? refTo(schema) : embeddable(z.toJSONSchema(schema, CONVERSION));
}

export function namedSchemas(): Record<string, JsonSchema> {
  const { schemas } = z.toJSONSchema(z.globalRegistry, { ...CONVERSION, uri });
  return Object.fromEntries(Object.entries(schemas).map(([name, schema]) => [name, embeddable(schema)]));
}
