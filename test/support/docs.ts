import { readFileSync } from 'node:fs';

export function docPage(page: string): string {
  return readFileSync(new URL(`../../docs/${page}`, import.meta.url), 'utf8');
}

/** The fenced block of a page that holds `marker`, so that tests run what readers paste. */
export function snippet(page: string, marker: string): string {
  const blocks = [...docPage(page).matchAll(/^```\w+\n([^]*?)^```/gm)].map((match) => match[1]!);
  const block = blocks.find((code) => code.includes(marker));
  if (!block) throw new Error(`docs/${page} has no block with ${marker}`);
  return block;
}
