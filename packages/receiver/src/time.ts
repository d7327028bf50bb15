const TIME =
  /^(?<date>\d{4}-\d\d-\d\d)[T ](?<minute>\d\d:\d\d)(?::(?<second>\d\d)(?:[.,](?<fraction>\d+))?)? ?(?:Z|UTC|GMT|(?:UTC|GMT)?(?<sign>[-+−])(?<hours>\d\d)(?::?(?<minutes>\d\d))?)$/i;

/**
 * Parses RFC 3339, including a space as the separator and lower case. Accepts any unambiguous offset: `Z`, `UTC`,
 * `+03`, `+0300` or `+03:00`. The seconds are optional, because Java omits them for a whole minute. A leap second is
 * read as the second before it.
 */
export function readTime(text: string): Date | undefined {
  const parts: Partial<Record<string, string>> = TIME.exec(text.trim())?.groups ?? {};
  const {
    date = '',
    minute = '',
    second = '00',
    fraction = '',
    sign = '+',
    hours = '00',
    minutes = '00',
  } = parts;
  const onTheClock = `${date}T${minute}:${second === '60' ? '59' : second}.${fraction.padEnd(3, '0').slice(0, 3)}`;
  // `Date` would read 30 February as a day in March.
  if (new Date(`${onTheClock}Z`).toJSON() !== `${onTheClock}Z`) return undefined;
  const moment = new Date(`${onTheClock}${sign === '+' ? '+' : '-'}${hours}:${minutes}`);
  return Number.isNaN(moment.getTime()) ? undefined : moment;
}
