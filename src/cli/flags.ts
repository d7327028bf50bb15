import { InvalidArgumentError } from 'commander';

/** Parsers for the values of flags. */

export function between(least: number, most: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text.trim()) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`Give a whole number from ${least} to ${most}.`);
  };
}

export function repeatable(text: string, earlier: string[] = []): string[] {
  return [...earlier, text];
}

export function webUrl(text: string): string {
  const url = text.trim();
  if (/^https?:\/\//i.test(url) && URL.canParse(url)) return url;
  throw new InvalidArgumentError('Give a URL that begins with http:// or https://.');
}
