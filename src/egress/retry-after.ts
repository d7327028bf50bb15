/** Keeps an absurd value finite and small enough to store. The retry policy applies its own, lower cap. */
const MAX_MS = 24 * 60 * 60 * 1000;

/** RFC 9110 has only whole seconds, but rate limiters send fractions too. */
const SECONDS = /^\d+(\.\d+)?$/;

// The three forms of an HTTP date (RFC 9110, section 5.6.7). `Date.parse` alone finds a date in most junk.
const IMF_DATE = /^[A-Z][a-z]{2}, \d\d [A-Z][a-z]{2} \d{4} \d\d:\d\d:\d\d GMT$/;
const RFC_850_DATE = /^[A-Z][a-z]{2,5}day, \d\d-[A-Z][a-z]{2}-\d\d \d\d:\d\d:\d\d GMT$/;
const ASCTIME_DATE = /^[A-Z][a-z]{2} [A-Z][a-z]{2} [ \d]\d \d\d:\d\d:\d\d \d{4}$/;

/** The wait, in milliseconds, that a 429 or 503 asks for. Undefined for other statuses and for an invalid header. */
export function retryAfterMs(status: number, header: string | undefined, now: number): number | undefined {
  if ((status !== 429 && status !== 503) || header === undefined) return undefined;
  const text = header.trim();
  const pause = SECONDS.test(text) ? Math.round(Number(text) * 1000) : parseHttpDate(text) - now;
  return Number.isNaN(pause) ? undefined : Math.min(Math.max(pause, 0), MAX_MS);
}

function parseHttpDate(text: string): number {
  if (IMF_DATE.test(text) || RFC_850_DATE.test(text)) return Date.parse(text);
  return ASCTIME_DATE.test(text) ? Date.parse(`${text} GMT`) : NaN;
}
