import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import getPort from 'get-port';
import { verifyWebhook } from '../../packages/receiver/src/index.js';
import { bodyOf } from '../support/api.js';
import { cli, type Program, runCli } from '../support/process.js';
import { post, sampleEvent, SECRET, signed } from '../support/signed.js';
import { Stack } from '../support/stack.js';

const stack = new Stack();
const listeners: Program[] = [];

beforeAll(() => stack.start());
afterAll(() => Promise.all([stack.stop(), ...listeners.map((program) => program.stop())]));

async function listen(flags: string[], env = {}) {
  const program = cli(['listen', ...flags], env);
  listeners.push(program);
  return Object.assign(program, { url: (await program.printed(/Listening at (\S+)\./))[1]! });
}

test('a real delivery verifies under either secret during grace, by import and by command', async () => {
  const { account, hook } = await stack.customer();
  const { secret } = await bodyOf(
    200,
    account.api.post(`${hook.path}/rotate-secret`, { grace_seconds: 600 }),
  );
  const { event_id } = await account.report({ output: 'Ünï\0code \u2028 😀' });
  const { headers, body } = (await hook.received(1))[0]!;
  for (const each of [secret, hook.secret])
    expect(verifyWebhook({ secret: each, headers, body }).id).toBe(event_id);

  const file = join(stack.folder, 'body.json');
  await writeFile(file, body);
  const lines = Object.entries(headers).map(([name, value]) => `${name}: ${String(value)}`);
  const verify = (flags: string[], input: string) =>
    runCli(['verify', ...flags], { OLESA_WEBHOOK_SECRET: `whsec_other, ${hook.secret}` }, input);
  const flags = ['--body', file, '--headers', '-'];
  expect(await verify(flags, lines.join('\r\n'))).toEqual({ code: 0, output: 'valid\n' });
  expect(await verify([...flags, '--at', '2100-01-01 00:00:00Z'], lines.join('\n'))).toEqual({
    code: 1,
    output: expect.stringContaining('stale'),
  });
  const reformatted = JSON.stringify(JSON.parse(body.toString()), null, 2);
  expect(await verify(['--body', '-', ...lines.flatMap((line) => ['-H', line])], reformatted)).toEqual({
    code: 1,
    output: expect.stringContaining('re-serialised'),
  });
});

test('listen prints real events without their output, and answers with the chosen status', async () => {
  const [account, port] = [await stack.account(), await getPort()];
  const hook = await account.connect({ ...(await stack.endpoint()), url: `http://127.0.0.1:${port}/` });
  const listener = await listen(['--port', String(port), '--status', '503'], {
    OLESA_WEBHOOK_SECRET: hook.secret,
  });
  const { event_id } = await account.report({ output: 'a private report' });
  await hook.entry({ status: 'pending', attempts: 1, http_status: 503 });
  expect(JSON.parse((await listener.printed(/^\{.*\n/m))[0]).id).toBe(event_id);
  expect(listener.output).not.toContain('private');
  expect(await listener.stop('SIGINT')).toBe(0);
});

test('listen shows the output as inert text when asked, and says why it refuses', async () => {
  const listener = await listen(['--port', '0', '--secret', SECRET, '--show-output']);
  expect(await post(listener.url, signed({ event: sampleEvent('\x1b[2J\x9b\u202e') }))).toBe(204);
  await listener.printed(/"output":"\\u001b\[2J\\u009b\\u202e"/);
  expect(await post(listener.url, signed({ timestamp: 1 }))).toBe(401);
  await listener.printed(/Refused.*stale/);
  expect(await post(listener.url, { headers: {}, body: ' '.repeat(2 ** 20 + 1) })).toBe(413);

  const second = await runCli(['listen', '--port', new URL(listener.url).port, '--secret', SECRET]);
  expect(second).toEqual({ code: 1, output: expect.stringContaining('is in use') });
});
