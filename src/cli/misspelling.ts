import leven from 'leven';
import { UserError } from '#receiver/cli/user-error.js';
import { VARIABLES } from './variables.js';

const MAX_EDITS = 2;

const OUR_NAMES = Object.keys(VARIABLES.shape).filter((name) => name.startsWith('OLESA_'));

/**
 * Refuses a variable whose name is close to one of ours. A misspelt setting would leave its default in force, and the
 * default may purge data that was meant to be kept. Other names are ignored: Kubernetes, for example, adds
 * `OLESA_WEBHOOKS_PORT`.
 */
export function refuseMisspelt(names: string[]): void {
  for (const name of names.filter((each) => !OUR_NAMES.includes(each))) {
    const meant = OUR_NAMES.find((ours) => leven(name, ours) <= MAX_EDITS);
    if (meant) throw new UserError(`${name} is not a setting. Did you mean ${meant}?`);
  }
}
