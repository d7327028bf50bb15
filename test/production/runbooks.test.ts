import { dirname } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { docPage } from '../support/docs.js';
import { type Env, Program } from '../support/process.js';
import { answering, Stack } from '../support/stack.js';
import { isSignedWith } from '../support/verify.js';
import { eventually } from '../support/wait.js';

const stack = new Stack();

beforeAll(() => stack.start({ OLESA_RETRY_MAX_ATTEMPTS: '1' }));
afterAll(() => stack.stop());

/** The shell blocks between a heading of the operations page and the next. */
function blocksUnder(heading: string): string[] {
  const section = docPage('operations.md').split(`# ${heading}\n`)[1]!.split('\n#')[0]!;
  return [...section.matchAll(/^```sh\n([^]*?)^```/gm)].map((match) => match[1]!);
}

/** Runs one of them as written, and fails on any error of a command or the API. */
async function paste(heading: string, block: number, env: Env): Promise<string> {
  const shell = new Program('sh', ['-ec', blocksUnder('Runbooks')[0]! + blocksUnder(heading)[block]!], {
    ...env,
    OLESA: stack.service.url,
    OLESA_PLATFORM_TOKEN: stack.platformToken,
    OLESA_OPERATOR_TOKEN: stack.operatorToken,
    TEMPORAL_ADDRESS: process.env.TEST_TEMPORAL_ADDRESS,
    PATH: `${dirname(process.env.TEST_TEMPORAL_BINARY!)}:${process.env.PATH!}`,
  });
  expect([await shell.exited, shell.output]).toEqual([0, expect.not.stringContaining('"detail"')]);
  return shell.output;
}

async function failingCustomer() {
  const SINCE = new Date().toISOString();
  const { account, hook } = await stack.customer(answering(404));
  const { run_id, event_id } = await account.report();
  await hook.entry({ status: 'failed' });
  hook.server.respond = answering(204);
  const env = { ACCOUNT: account.id, ID: hook.id, RUN_ID: run_id, HOST_NAME: hook.server.name, SINCE };
  return { account, hook, env, workflowId: `deliver:${event_id}:${hook.id}` };
}

test('a customer says nothing arrives', async () => {
  const [{ env, workflowId }, book] = [await failingCustomer(), 'A customer says nothing arrives'];
  expect(await paste(book, 0, env)).toMatch(new RegExp(`"hint":"path_not_found".*${env.RUN_ID}`));
  await eventually(async () =>
    expect(await paste(book, 1, env)).toMatch(new RegExp(`Failed +${workflowId}`)),
  );
});

test('we were down for an hour', async () => {
  const { hook, env } = await failingCustomer();
  expect(await paste('We were down for an hour', 0, env)).toContain(
    '{"deliveries":1,"receivers":1}'.repeat(2),
  );
  await hook.entry({ status: 'succeeded' });
});

test("a host's owner complains", async () => {
  const [{ account, hook, env }, book] = [await failingCustomer(), "A host's owner complains"];
  const [, HOLD] = /^\{"id":"([^"]+)".*"held":true/.exec(await paste(book, 0, env))!;
  await account.report();
  await hook.entry({ waiting_for: 'hold' });
  expect(await paste(book, 1, env)).toContain('"action":"receiver.created"');
  await paste(book, 2, { HOLD });
  await hook.entry({ status: 'succeeded' });
});

test('a secret leaked', async () => {
  const [{ account, hook, env }, book] = [await failingCustomer(), 'A secret leaked'];
  const [, secret] = /"secret":"([^"]+)"/.exec(await paste(book, 0, env))!;
  await account.report();
  expect(await isSignedWith(secret!, (await hook.received(2))[1]!)).toBe(true);
  expect(await paste(book, 1, env)).toContain('"action":"receiver.secret_rotated"');
});
