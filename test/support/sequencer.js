import Sequencer from '@jest/test-sequencer';

/** The suites whose files take minutes, longest first. */
const LONG_SUITES = ['production', 'openapi', 'package', 'examples', 'browser'];

function rankOf({ context }) {
  const rank = LONG_SUITES.indexOf(context.config.displayName.name);
  return rank === -1 ? LONG_SUITES.length : rank;
}

/** Starts the long suites first, so that no long file runs alone at the end. A new machine has no timings to sort by. */
export default class LongSuitesFirst extends Sequencer {
  async sort(tests) {
    return (await super.sort(tests)).sort((a, b) => rankOf(a) - rankOf(b));
  }
}
