/** SQL and its values, in the order that `query` takes them. */
export type Bound = [sql: string, values: unknown[]];

/** The letters at the start of `Sql`. A character is a letter if its lower and upper case differ. */
type NameAt<Sql, Name extends string = ''> = Sql extends `${infer First}${infer Rest}`
  ? Lowercase<First> extends Uppercase<First>
    ? Name
    : NameAt<Rest, `${Name}${First}`>
  : Name;

type NamesIn<Sql, Found = never> = Sql extends `${string}$${infer Rest}`
  ? NamesIn<Rest, Found | NameAt<Rest>>
  : Found;

/**
 * Declares SQL with named parameters, as in `WHERE id = $id`. The returned function binds the values, and a call that
 * lacks a value does not compile. An interpolated part that has parameters must be declared `as const`.
 */
export function statement<const Sql extends string>(
  sql: Sql,
): (values: Record<NamesIn<Sql> & string, unknown>) => Bound {
  const names = [...new Set(sql.match(/(?<=\$)[a-zA-Z]+/g))];
  const text = sql.replace(/\$([a-zA-Z]+)/g, (_, name: string) => `$${names.indexOf(name) + 1}`);
  return (values) => [text, names.map((name) => values[name as keyof typeof values])];
}

/** Turns rows into one array for each field. In SQL, `unnest` turns the arrays back into rows. */
export function columnsOf<Row, Field extends keyof Row>(
  rows: Row[],
  ...fields: Field[]
): Record<Field, unknown[]> {
  const columns = fields.map((field) => [field, rows.map((row) => row[field])]);
  return Object.fromEntries(columns) as Record<Field, unknown[]>;
}

/** SQL that counts a query's rows, and reads no more than `most` of them. */
export const countUpTo = (most: number, rows: string): string =>
  `(SELECT count(*)::integer FROM (${rows} LIMIT ${most}) counted)`;

/** SQL that converts a time to Unix milliseconds, which `src/scheduling` uses. `timeAt` converts back. */
export const msOf = (time: string): string => `(extract(epoch FROM ${time}) * 1000)::float`;

export const timeAt = <const Ms extends string>(ms: Ms): `to_timestamp(${Ms}::float / 1000)` =>
  `to_timestamp(${ms}::float / 1000)`;
