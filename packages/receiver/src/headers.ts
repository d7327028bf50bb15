/** Node's `request.headers`, a Fetch `Headers`, or any object of names in any letter case. */
export type WebhookHeaders =
  { get(name: string): string | null | undefined } | Record<string, string | readonly string[] | undefined>;

export function headerOf(headers: WebhookHeaders = {}, name: string): string | undefined {
  const wanted = name.toLowerCase();
  const value: unknown =
    typeof headers.get === 'function'
      ? headers.get(wanted)
      : Object.entries(headers).find(([key]) => key.toLowerCase() === wanted)?.[1];
  const text = Array.isArray(value) ? value.join(', ') : value;
  return typeof text === 'string' && text !== '' ? text : undefined;
}
