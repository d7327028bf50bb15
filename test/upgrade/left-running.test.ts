import { afterAll, beforeAll, expect, test } from '@jest/globals';
import type { Account } from '../support/account.js';
import { Api, bodyOf, reportFor } from '../support/api.js';
import { Stack } from '../support/stack.js';
import { eventually } from '../support/wait.js';
import { Customer } from './customer.js';
import { expectFeed } from './feed.js';
import { buildRelease, RELEASES } from './release.js';

const RUNS = '/v1/platform/runs';
const ROUNDS_AFTER_MIGRATION = 5;

const stacks: Stack[] = [];

beforeAll(() => Promise.all(Object.values(RELEASES).map(buildRelease)), 900_000);
afterAll(() => Promise.all(stacks.map((stack) => stack.stop())));

test.concurrent.each(Object.entries(RELEASES))(
  'a process of %s that is left running loses no report that it acknowledged',
  async (_version, commit) => {
    const stack = await new Stack().prepare({ OLESA_RETRY_INITIAL_MS: '250' });
    stacks.push(stack);
    const old = await stack.serve('all', {}, await buildRelease(commit));
    const oldApi = new Api(() => old.url, { Authorization: `Bearer ${stack.platformToken}` });
    // With no receiver, a report writes nothing to the journal.
    const [customer, reader] = await Promise.all([Customer.connect(stack), stack.account()]);
    const [owed, toRead]: [string[], string[]] = [[], []];
    const refused: { report: object; ledger: string[] }[] = [];

    async function reportToOld({ id }: Account, ledger: string[]): Promise<void> {
      const report = reportFor(id);
      const reply = await oldApi.post(RUNS, report).catch(() => undefined);
      if (reply?.status === 202) ledger.push(reply.body.event_id);
      else refused.push({ report, ledger });
    }
    const round = () => Promise.all([reportToOld(customer.account, owed), reportToOld(reader, toRead)]);

    await round();
    expect(refused).toEqual([]);
    await Promise.all([
      stack.serve(),
      eventually(async () => {
        await round();
        if (stack.service === old) throw new Error('The new process is not listening');
      }, 80_000),
    ]);
    for (let n = 0; n < ROUNDS_AFTER_MIGRATION; n++) await round();

    // The platform repeats what was not acknowledged.
    for (const { report, ledger } of refused)
      ledger.push((await bodyOf(202, stack.platform.post(RUNS, report))).event_id);

    await expectFeed(customer.account, owed);
    await expectFeed(reader, toRead);

    // The old worker keeps each workflow that it has picked up, and tries it again and again until it is stopped.
    await old.stop();
    await customer.settle();
    expect(new Set(customer.taken)).toEqual(new Set(owed));
    const journal = await stack.sql('SELECT DISTINCT status, attempts FROM deliveries');
    expect(journal).toEqual([{ status: 'succeeded', attempts: 1 }]);
  },
  300_000,
);
