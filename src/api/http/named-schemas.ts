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

/** Drops what Zod adds to every integer and UUID, which a generator would turn into code. */
function tidy({ jsonSchema }: { jsonSchema: JsonSchema }): void {
  if (jsonSchema.minimum === Number.MIN_SAFE_INTEGER) delete jsonSchema.minimum;
  if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
  if (jsonSchema.format === 'uuid') delete jsonSchema.pattern;
}

/** Replies are read as input too, which leaves them open: a client must put up with a later release's fields. */
const CONVERSION = { io: 'input', override: tidy } as const;

const embeddable = ({ $schema, $id, ...schema }: JsonSchema): JsonSchema => schema;

/** A reference to a named schema, or else the schema itself. */
export function describe(schema: z.ZodType): JsonSchema {
  return schema.meta()?.id ? refTo(schema) : embeddable(z.toJSONSchema(schema, CONVERSION));
}

export function namedSchemas(): Record<string, JsonSchema> {
  const { schemas } = z.toJSONSchema(z.globalRegistry, { ...CONVERSION, uri });
  return Object.fromEntries(Object.entries(schemas).map(([name, schema]) => [name, embeddable(schema)]));
}
