import type { Lab } from '../lab.js';
import type { Figure } from '../measure.js';
import { flaky } from './flaky.js';
import { importing } from './import.js';
import { limit } from './limit.js';
import { slow } from './slow.js';

export const MODES = ['workflow', 'direct'];

type NamedSection = [string, (lab: Lab) => Promise<Figure[]>];

/** Makes a section, which gets fresh servers, for each part and each given value of `OLESA_FIRST_ATTEMPT`. */
export function neighbours(modes: string[]): NamedSection[] {
  return modes.flatMap((mode) =>
    Object.entries({ slow, import: importing, limit, flaky }).map(([name, part]): NamedSection => {
      async function section(lab: Lab): Promise<Figure[]> {
        const figures = await part(lab, { OLESA_FIRST_ATTEMPT: mode });
        return figures.map((figure) => ({ ...figure, name: `${mode}: ${figure.name}` }));
      }
      return [`neighbours-${name}`, section];
    }),
  );
}
