import { test } from '@jest/globals';

const skipped = Object.assign(test.skip.bind(test), {
  each: test.skip.each,
  concurrent: test.concurrent.skip,
});

/** Marks a test that the `direct` suite skips: it needs a first attempt's workflow, or the mode cannot change its result. */
export const testInWorkflowMode = process.env.TEST_FIRST_ATTEMPT === 'direct' ? skipped : test;
