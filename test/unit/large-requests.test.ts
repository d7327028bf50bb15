import { setImmediate } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { LargeRequests } from '../../src/api/http/large-requests.js';
import { costOf, MIB, unitsOf } from '../../src/api/http/room.js';
import { runs } from '../support/fuzz.js';

const CAPACITY = 256 * MIB;

/** Fails unless all the room is free, and no more than all. */
async function expectEmpty(requests: LargeRequests): Promise<void> {
  const claims = [16 * MIB, 16 * MIB, 1].map((length) => requests.claim(length));
  let covered = 0;
  const covers = claims.map((claim) => claim.cover(1).then(() => covered++));
  await setImmediate();
  expect(covered).toBe(2);
  for (const claim of claims) claim.release();
  await Promise.all(covers);
}

test('any mix of growing, sized and abandoned bodies is served within the bound, and gives all room back', async () => {
  const body = fc.record({
    size: fc.oneof(fc.integer({ min: 300_000, max: MIB }), fc.integer({ min: MIB, max: 16 * MIB })),
    chunks: fc.integer({ min: 1, max: 20 }),
    isSized: fc.boolean(),
    abandonedAt: fc.integer({ min: 1, max: 60 }),
  });
  const property = fc.asyncProperty(fc.array(body, { maxLength: 40, size: 'max' }), async (bodies) => {
    const requests = new LargeRequests(CAPACITY);
    const costs = bodies.map(() => 0);
    await Promise.all(
      bodies.map(async ({ size, chunks, isSized, abandonedAt }, index) => {
        const claim = requests.claim(isSized ? size : undefined);
        for (let chunk = 1; chunk <= chunks; chunk++) {
          const bytes = Math.ceil((size * chunk) / chunks);
          const covered = claim.cover(bytes);
          if (chunk === abandonedAt) {
            costs[index] = 0;
            claim.release();
            return covered;
          }
          await covered;
          costs[index] = costOf(bytes);
          expect(costs.reduce((sum, cost) => sum + cost)).toBeLessThanOrEqual(unitsOf(CAPACITY));
          await setImmediate();
        }
        claim.settle(size);
        await setImmediate();
        costs[index] = 0;
        claim.release();
      }),
    );
    await expectEmpty(requests);
  });
  await fc.assert(property, runs(50));
});

test('a body that has ended keeps only what it came to', async () => {
  const requests = new LargeRequests(CAPACITY);
  for (let n = 0; n < 40; n++) {
    const claim = requests.claim();
    await expect(claim.cover(300_000)).resolves.toBeUndefined();
    claim.settle(300_000);
  }
});
