/** SQL and its values, in the order that `query` takes them. */
export type Bound = [sql: string, values: unknown[]];

/** SQL whose parameters have names, as in `WHERE id = $id`. The result binds their values. */
// eslint-disable-next-line @typescript-eslint/no-unnecessary-type-parameters -- Its caller names the values that the SQL takes.
export function statement<Values extends object>(sql: string): (values: Values) => Bound {
  const names = [...new Set(sql.match(/(?<=\$)[a-z]\w*/g))];
  const text = sql.replace(/\$([a-z]\w*)/g, (_, name: string) => `$${names.indexOf(name) + 1}`);
  return (values) => [text, names.map((name) => values[name as keyof Values])];
}

/** SQL for that many milliseconds as an interval. */
export const milliseconds = (count: string | number): string => `(${count}) * interval '1 millisecond'`;

/** SQL for the milliseconds from now until a time, which are negative once it has passed. */
export const millisecondsUntil = (time: string): string =>
  `(extract(epoch FROM ${time} - now()) * 1000)::float`;
