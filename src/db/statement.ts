/** SQL and its values, in the order that `query` takes them. */
export type Bound = [sql: string, values: unknown[]];

/** Only a letter changes with its case. */
type NameAt<Sql, Name extends string = ''> = Sql extends `${infer First}${infer Rest}`
  ? Lowercase<First> extends Uppercase<First>
    ? Name
    : NameAt<Rest, `${Name}${First}`>
  : Name;

type NamesIn<Sql, Found = never> = Sql extends `${string}$${infer Rest}`
  ? NamesIn<Rest, Found | NameAt<Rest>>
  : Found;

/**
 * SQL whose parameters have names, as in `WHERE id = $id`. The result binds their values, and a call that lacks one does
 * not compile. A part that is interpolated must be declared `as const`, if it has parameters.
 */
export function statement<const Sql extends string>(
  sql: Sql,
): (values: Record<NamesIn<Sql> & string, unknown>) => Bound {
  const names = [...new Set(sql.match(/(?<=\$)[a-zA-Z]+/g))];
  const text = sql.replace(/\$([a-zA-Z]+)/g, (_, name: string) => `$${names.indexOf(name) + 1}`);
  return (values) => [text, names.map((name) => values[name as keyof typeof values])];
}

/** Rows as one array for each of these fields, which `unnest` makes rows again. */
export function columnsOf<Row, Field extends keyof Row>(
  rows: Row[],
  ...fields: Field[]
): Record<Field, unknown[]> {
  const columns = fields.map((field) => [field, rows.map((row) => row[field])]);
  return Object.fromEntries(columns) as Record<Field, unknown[]>;
}

/** SQL for a time as Unix milliseconds, in which `src/scheduling` reckons, and back. */
export const msOf = (time: string): string => `(extract(epoch FROM ${time}) * 1000)::float`;

export const timeAt = <const Ms extends string>(ms: Ms): `to_timestamp(${Ms}::float / 1000)` =>
  `to_timestamp(${ms}::float / 1000)`;
