import { parseArgs } from 'node:util';
import { UsageError } from './user-error.js';

export interface Flag {
  /** The name of the flag's value in the help text. Without it, the flag takes no value. */
  takes?: string;
  short?: string;
  help: string;
}

/** Each flag that was given, with its values in order. */
export type Given<Flags> = Partial<Record<keyof Flags, string[]>>;

export function readFlags<Flags extends Record<string, Flag>>(
  flags: Flags,
  args: string[],
  allowPositionals: boolean,
): [Given<Flags>, string[]] {
  const options = Object.fromEntries(
    Object.entries(flags).map(([name, { takes, short }]) => [
      name,
      { type: takes ? 'string' : 'boolean', multiple: true, ...(short && { short }) } as const,
    ]),
  );
  try {
    const { values, positionals } = parseArgs({ args, options, allowPositionals });
    return [values as Given<Flags>, positionals];
  } catch (error) {
    throw new UsageError((error as Error).message.replaceAll('\n', ' '));
  }
}

export function describeFlags(flags: Record<string, Flag>): string {
  const lines = Object.entries(flags).map(([name, { takes, short, help }]) => {
    const form = `${short ? `-${short}, ` : ''}--${name}${takes ? ` <${takes}>` : ''}`;
    return `  ${form.padEnd(22)}${help}`;
  });
  return lines.join('\n');
}

export function between(flag: string, text: string, least: number, most: number): number {
  if (/^\d+$/.test(text.trim()) && Number(text) >= least && Number(text) <= most) return Number(text);
  throw new UsageError(`${flag} takes a whole number from ${least} to ${most}.`);
}

export function webUrl(flag: string, text: string): string {
  const url = text.trim();
  if (/^https?:\/\//i.test(url) && URL.canParse(url)) return url;
  throw new UsageError(`${flag} takes a URL that begins with http:// or https://.`);
}
