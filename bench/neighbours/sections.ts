import type { Lab } from '../lab.js';
import type { Figure } from '../measure.js';
import { flaky } from './flaky.js';
import { importing } from './import.js';
import { limit } from './limit.js';
import { slow } from './slow.js';

export const MODES = ['workflow', 'direct'];

/** Each part once for each of these values of `OLESA_FIRST_ATTEMPT`, as a section with fresh servers. */
export function neighbours(modes: string[]): [string, (lab: Lab) => Promise<Figure[]>][] {
  return modes.flatMap((mode) =>
    Object.entries({ slow, import: importing, limit, flaky }).map(([name, part]) => {
      async function section(lab: Lab): Promise<Figure[]> {
        const figures = await part(lab, { OLESA_FIRST_ATTEMPT: mode });
        return figures.map((figure) => ({ ...figure, name: `${mode}: ${figure.name}` }));
      }
      return [`neighbours-${name}`, section];
    }),
  );
}
