import { EventEmitter } from 'node:events';
import { setImmediate } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import type { FastifyReply } from 'fastify';
import { costOf, MemoryBudget } from '../../src/api/http/memory-budget.js';
import { runs } from '../support/fuzz.js';

const MIB = 1024 * 1024;

/** The parts of a platform request's reply that the budget reads. */
function platformReply(): FastifyReply {
  const routeOptions = { bodyLimit: 16 * MIB, config: { access: 'platform' } };
  return { raw: new EventEmitter(), request: { raw: { socket: new EventEmitter() }, routeOptions } } as any;
}

function close({ raw }: FastifyReply): void {
  Object.assign(raw, { destroyed: true }).emit('close');
}

/** Fails unless exactly `count` reservations succeed at once. */
async function expectToFit(count: number, reserve: (reply: FastifyReply) => Promise<unknown>): Promise<void> {
  const replies = Array.from({ length: count + 1 }, platformReply);
  let reserved = 0;
  const reservations = replies.map((reply) => reserve(reply).then(() => reserved++));
  await setImmediate();
  expect(reserved).toBe(count);
  replies.forEach(close);
  await Promise.all(reservations);
}

test('any mix of sized, unsized and abandoned bodies is served within the bound, and frees all memory', async () => {
  const body = fc.record({
    size: fc.oneof(fc.integer({ min: 300_000, max: MIB }), fc.integer({ min: MIB, max: 16 * MIB })),
    turns: fc.integer({ min: 1, max: 20 }),
    isSized: fc.boolean(),
    abandonedAtStep: fc.integer({ min: 1, max: 8 }),
  });
  const property = fc.asyncProperty(fc.array(body, { maxLength: 40, size: 'max' }), async (bodies) => {
    const budget = new MemoryBudget();
    const used = bodies.map(() => 0);
    await Promise.all(
      bodies.map(async ({ size, turns, isSized, abandonedAtStep }, index) => {
        const reply = platformReply();
        let steps = 0;
        function end(): void {
          used[index] = 0;
          close(reply);
        }
        async function use<T>(bytes: number, reserving: Promise<T>): Promise<T> {
          if (++steps === abandonedAtStep) end();
          const result = await reserving;
          if (!reply.raw.destroyed) used[index] = bytes;
          expect(used.reduce((sum, each) => sum + each)).toBeLessThanOrEqual(256 * MIB);
          for (let turn = 0; turn < turns; turn++) await setImmediate();
          return result;
        }

        if (isSized) await use(costOf(size), budget.reserveRequest(reply, size));
        else {
          const setSize = await use(size, budget.reserveUnknownSize(reply));
          await use(costOf(size), setSize(size));
        }
        end();
      }),
    );
    await expectToFit(2, (reply) => budget.reserveRequest(reply, 16 * MIB));
    await expectToFit(8, (reply) => budget.reserveUnknownSize(reply));
  });
  await fc.assert(property, runs(50));
});

test('a body that has ended keeps only the memory that its size needs', async () => {
  const budget = new MemoryBudget();
  for (let n = 0; n < 40; n++) {
    const setSize = await budget.reserveUnknownSize(platformReply());
    await expect(setSize(300_000)).resolves.toBeUndefined();
  }
});
