const TIME =
  /^(?<date>\d{4}-\d\d-\d\d)[T ](?<minute>\d\d:\d\d)(?::(?<second>\d\d)(?:[.,](?<fraction>\d+))?)? ?(?:Z|UTC|GMT|(?:UTC|GMT)?(?<sign>[-+−])(?<hours>\d\d)(?::?(?<minutes>\d\d))?)$/i;

/**
 * RFC 3339, with a space or lower case as it allows, and with any unambiguous offset: `Z`, `UTC`, `+03`, `+0300` or
 * `+03:00`. The seconds may be left out, as Java writes a whole minute. A leap second is read as the second
 * before it.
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
  // `Date` would take 30 February for a day in March.
  if (new Date(`${onTheClock}Z`).toJSON() !== `${onTheClock}Z`) return undefined;
  const moment = new Date(`${onTheClock}${sign === '+' ? '+' : '-'}${hours}:${minutes}`);
  return Number.isNaN(moment.getTime()) ? undefined : moment;
}
