import { spawnSync } from 'node:child_process';
import { expect, test } from '@jest/globals';

/** Only a guard against an endless loop. The run shares the processor with other tests, so its time varies widely. */
const HANGS_AFTER_MS = 300_000;

// In a process of its own, since each use of a global is slow in Jest's sandbox, and a run makes millions.
test(
  'a short simulation puts every promise to the test, and breaks none',
  () => {
    const command = '--import tsx test/simulation/main.ts --seed 1 --accounts 400 --days 1';
    const { status, stdout, stderr } = spawnSync(process.execPath, command.split(' '), {
      encoding: 'utf8',
      timeout: HANGS_AFTER_MS,
    });
    expect(stdout + stderr).toContain('Every promise held.');
    expect(stdout).not.toContain('Not put to the test');
    expect(status).toBe(0);
  },
  HANGS_AFTER_MS,
);
