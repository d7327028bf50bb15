import { expect, test } from '@jest/globals';
import { HeavyWork } from '../../src/api/http/heavy-work.js';

const block = (ms: number) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

test('other work runs between two pieces, also after one that throws', async () => {
  const [heavy, order] = [new HeavyWork(), [] as string[]];
  function piece(name: string) {
    block(40);
    order.push(name);
    setTimeout(() => order.push('other'), 5);
    if (name === 'second') throw new Error('not JSON');
    return name;
  }

  const results = await Promise.allSettled(
    ['first', 'second', 'third'].map((name) => heavy.run(() => piece(name))),
  );

  expect(order).toEqual(['first', 'other', 'second', 'other', 'third']);
  expect(results).toMatchObject([
    { value: 'first' },
    { reason: { message: 'not JSON' } },
    { value: 'third' },
  ]);
});
