import { readdirSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, expect, test } from '@jest/globals';
import { answering, Stack } from '../support/stack.js';
import { eventually } from '../support/wait.js';

const architecture = readdirSync('/usr/lib').find((name) => name.endsWith('-linux-gnu'))!;

let stack: Stack;
afterEach(() => stack.stop());

/** Starts a service whose wall clock is off by so many seconds, and returns what sets it anew. */
async function startWithClock(seconds: string) {
  stack = await new Stack().prepare({ OLESA_RETRY_INITIAL_MS: '100' });
  const file = join(stack.folder, 'clock');
  function setClock(offset: string): void {
    writeFileSync(`${file}.new`, offset);
    renameSync(`${file}.new`, file);
  }
  setClock(seconds);
  await stack.serve('all', {
    LD_PRELOAD: `/usr/lib/${architecture}/faketime/libfaketimeMT.so.1`,
    FAKETIME_TIMESTAMP_FILE: file,
    FAKETIME_CACHE_DURATION: '1',
    FAKETIME_DONT_FAKE_MONOTONIC: '1',
  });
  return setClock;
}

const aboutClocks = () => stack.logs().filter(({ msg }) => msg.includes('clock'));

test('3 s behind the database, a run that is reported just after connecting is sent', async () => {
  await startWithClock('-3');
  const { account, hook } = await stack.customer();
  expect(await account.report()).toMatchObject({ deliveries: 1 });
  const [request] = await hook.received(1);
  expect(request!.at / 1000 - Number(request!.headers['x-olesa-timestamp'])).toBeGreaterThan(2);
  expect(aboutClocks()).toEqual([]);
});

test('after a step back of 90 s a throttled receiver gets its full rate back, and the step and its end are each logged once', async () => {
  const setClock = await startWithClock('+0');
  const { account, hook } = await stack.customer(answering(429, { 'Retry-After': '1' }));
  await account.report();
  await hook.received(1);
  hook.server.respond = answering(204);
  setClock('-90');
  await eventually(() => expect(aboutClocks()).toMatchObject([{ ahead_ms: expect.closeTo(-90_000, -4) }]));

  await account.reportMany(20);
  await hook.holds(21, 'status=succeeded');
  expect(await stack.sql('SELECT FROM throttles WHERE throttle IS NOT NULL')).toEqual([]);
  setClock('+0');
  await eventually(() =>
    expect(aboutClocks()).toMatchObject([{}, { msg: expect.stringContaining('again') }]),
  );
});
