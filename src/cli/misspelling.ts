import leven from 'leven';
import { UserError } from '#receiver/cli/user-error.js';
import { VARIABLES } from './variables.js';

const MAX_EDITS = 2;

const OUR_NAMES = Object.keys(VARIABLES.shape).filter((name) => name.startsWith('OLESA_'));

/**
 * A misspelt setting would leave its default in force, and the default may purge what was meant to be kept.
 * A name further from ours is somebody else's: Kubernetes adds `OLESA_WEBHOOKS_PORT`, for one.
 */
export function refuseMisspelt(names: string[]): void {
  for (const name of names.filter((each) => !OUR_NAMES.includes(each))) {
    const meant = OUR_NAMES.find((ours) => leven(name, ours) <= MAX_EDITS);
    if (meant) throw new UserError(`${name} is not a setting. Did you mean ${meant}?`);
  }
}
