import { randomUUID } from 'node:crypto';
import { dirname } from 'node:path';
import { transform } from '@swc/core';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { Client } from '@temporalio/client';
import { reportFor } from '../support/api.js';
import { snippet } from '../support/docs.js';
import { Program } from '../support/process.js';
import { Stack } from '../support/stack.js';
import { Temporal } from '../support/temporal.js';
import { eventIn } from '../support/verify.js';

const stack = new Stack();
const temporal = new Temporal();

beforeAll(() => stack.start());
afterAll(() => Promise.all([stack.stop(), temporal.close()]));

function signal(report: unknown, workflowId = randomUUID(), taskQueue = stack.env.OLESA_TASK_QUEUE!) {
  const options = { taskQueue, workflowId, signal: 'runCompleted', signalArgs: [report] };
  return temporal.client.workflow.signalWithStart('RunCompletion', options);
}

async function resultOf(report: unknown) {
  return (await signal(report)).result();
}

test("the docs' TypeScript and command line each deliver an event", async () => {
  const hook = await (await stack.account('demo')).connect(await stack.endpoint());
  const ours = (code: string) => code.replace('olesa-webhooks', stack.env.OLESA_TASK_QUEUE!);
  const env = {
    TEMPORAL_ADDRESS: stack.env.TEMPORAL_ADDRESS,
    PATH: `${dirname(process.env.TEST_TEMPORAL_BINARY!)}:${process.env.PATH!}`,
  };
  const { code } = await transform(ours(snippet('platform.md', 'signalWithStart')), {
    jsc: { target: 'es2023', parser: { syntax: 'typescript' } },
  });

  const script = new Program(process.execPath, ['--input-type=module', '--eval', code], env);
  expect(await script.exited).toBe(0);
  expect(JSON.parse(script.output)).toEqual({
    event_id: expect.any(String),
    deliveries: 1,
    duplicate: false,
  });
  await hook.received(1);
  expect(await new Program('sh', ['-c', ours(snippet('platform.md', '--signal-name'))], env).exited).toBe(0);

  const types = (await hook.received(2)).map((request) => eventIn(request).type);
  expect(types).toEqual(['agent.run.succeeded', 'agent.run.failed']);
});

test('signal and HTTP share their deduplication and their conflicts', async () => {
  const { account } = await stack.customer();
  const report = reportFor(account.id);
  const { event_id } = await resultOf(report);

  expect(await account.report(report)).toMatchObject({ event_id, deliveries: 0, duplicate: true });
  expect(await resultOf(report)).toEqual({ event_id, deliveries: 0, duplicate: true });
  await expect(resultOf({ ...report, status: 'failed' })).rejects.toMatchObject({
    cause: { type: 'status_conflict', nonRetryable: true },
  });
});

test.each([
  [reportFor('acme', { cost: 0.1 }), /^cost: /],
  [undefined, /^body: /],
  ['text', /^body: /],
])('a bad report fails at once, naming the field', async (report, message) => {
  await expect(resultOf(report)).rejects.toMatchObject({
    cause: { type: 'invalid_report', nonRetryable: true, message: expect.stringMatching(message) },
  });
});

test('of two signals, the first counts', async () => {
  const { account } = await stack.customer();
  const [report, workflowId, taskQueue] = [reportFor(account.id), randomUUID(), randomUUID()];
  const completion = await signal(report, workflowId, taskQueue);
  await signal({ ...report, status: 'failed' }, workflowId, taskQueue);
  await stack.serve('worker', { OLESA_TASK_QUEUE: taskQueue });

  expect(await completion.result()).toMatchObject({ deliveries: 1, duplicate: false });
  expect((await account.api.get(`/v1/runs/${report.run_id}`)).body.status).toBe('succeeded');
});

test('a report that cannot be decoded fails as invalid, and each refusal is logged and counted without its text', async () => {
  const refusals = async () =>
    Number(/^olesa_reports_refused_total (\d+)/m.exec((await stack.operator.get('/metrics')).body)![1]);
  const [before, taskQueue] = [await refusals(), stack.env.OLESA_TASK_QUEUE!];
  const encrypted = [{ metadata: { encoding: Buffer.from('binary/encrypted') }, data: Buffer.from('hush') }];
  const codec = {
    encode: () => Promise.resolve(encrypted),
    decode: (payloads: any) => Promise.resolve(payloads),
  };
  const { workflow } = new Client({
    connection: temporal.client.connection,
    dataConverter: { payloadCodecs: [codec] },
  });

  const handles = [
    await workflow.start('RunCompletion', { taskQueue, workflowId: randomUUID(), args: [{}] }),
    await workflow.signalWithStart('RunCompletion', {
      taskQueue,
      workflowId: randomUUID(),
      signal: 'runCompleted',
      signalArgs: [{}],
    }),
    await signal(reportFor('a', { output: 'hush', status: 'hush' })),
  ];
  for (const handle of handles)
    await expect(handle.result()).rejects.toMatchObject({ cause: { type: 'invalid_report' } });
  await stack.platform.post('/v1/platform/runs', {});
  await stack.platform.post('/v1/platform/runs/batch', { runs: [{}, reportFor('a')] });

  expect((await refusals()) - before).toBe(5);
  const logged = stack.logs().filter(({ code }) => code === 'validation_failed');
  expect(logged.map(({ workflow_id }) => workflow_id)).toEqual(
    expect.arrayContaining(handles.map(({ workflowId }) => workflowId)),
  );
  expect(stack.service.output).not.toContain('hush');
});

test("a report's JSON is read as by HTTP: its metadata keeps its order, and Python's NaN is placed", async () => {
  const { account, hook } = await stack.customer();
  async function resultOfText(members: string) {
    const text = JSON.stringify(reportFor(account.id)).replace(/}$/, `,\n${members}}`);
    const payloads = [{ metadata: { encoding: Buffer.from('json/plain') }, data: Buffer.from(text) }];
    const codec = { encode: () => Promise.resolve(payloads), decode: (each: any) => Promise.resolve(each) };
    const { workflow } = new Client({
      connection: temporal.client.connection,
      dataConverter: { payloadCodecs: [codec] },
    });
    const options = { taskQueue: stack.env.OLESA_TASK_QUEUE!, workflowId: randomUUID() };
    return (
      await workflow.signalWithStart('RunCompletion', {
        ...options,
        signal: 'runCompleted',
        signalArgs: [{}],
      })
    ).result();
  }
  await resultOfText('"webhook_metadata":{"2":"b","1":"a"}');
  expect(String((await hook.received(1))[0]!.body)).toContain('"metadata":{"2":"b","1":"a"}');
  await expect(resultOfText('"score":NaN')).rejects.toMatchObject({
    cause: {
      type: 'invalid_report',
      message: expect.stringMatching(/^The JSON is malformed at line 2, column 9/),
    },
  });
});
