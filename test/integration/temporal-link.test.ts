import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { connect, createServer, type IncomingHttpHeaders, type ServerHttp2Stream } from 'node:http2';
import type { AddressInfo } from 'node:net';
import { afterAll, afterEach, beforeAll, beforeEach, expect, test } from '@jest/globals';
import { Connection, WorkflowNotFoundError } from '@temporalio/client';
import { TemporalLink } from '../../src/temporal/link.js';
import { searchAttributesOf } from '../../src/temporal/search-attributes.js';
import { relay } from '../support/grpc-relay.js';
import { eventually } from '../support/wait.js';

const NAMES = ['AccountId', 'ReceiverId', 'EventId', 'RunUuid'];
const VISIBILITY = /(Count|List|Scan)WorkflowExecutions/;
const A_DAY: any = { seconds: 86_400 };

const direct = Connection.lazy({
  address: process.env.TEST_TEMPORAL_ADDRESS,
  channelArgs: { 'grpc.enable_http_proxy': 0 },
});
const { operatorService, workflowService } = direct;
const upstream = connect(`http://${process.env.TEST_TEMPORAL_ADDRESS!}`);
const front = createServer().on('stream', answer);

let fault: { methods: RegExp; kind: 'is unavailable' | 'hangs' } | undefined;
let namespace: string;
let link: TemporalLink;

function answer(stream: ServerHttp2Stream, headers: IncomingHttpHeaders) {
  stream.on('error', () => undefined);
  const method = headers[':path']!.split('/').at(-1)!;
  if (!fault?.methods.test(method)) relay(stream, headers, upstream);
  else if (fault.kind === 'is unavailable')
    stream.respond({ 'content-type': 'application/grpc', 'grpc-status': '14' }, { endStream: true });
}

beforeAll(() => once(front.listen(0, '127.0.0.1'), 'listening'));
beforeEach(async () => {
  [fault, namespace] = [undefined, randomUUID()];
  await workflowService.registerNamespace({ namespace, workflowExecutionRetentionPeriod: A_DAY });
  await eventually(() => workflowService.countWorkflowExecutions({ namespace }));
  const address = `127.0.0.1:${(front.address() as AddressInfo).port}`;
  link = new TemporalLink({ connection: { address }, namespace, taskQueue: 'unpolled' }, randomUUID());
});
afterEach(() => link.close());
afterAll(async () => {
  upstream.destroy();
  front.close();
  await direct.close();
});

function start() {
  const ids: any = { accountId: 'acme', receiverId: 'r', eventId: 'e', runId: 'u' };
  const options = {
    workflowId: randomUUID(),
    taskQueue: 'unpolled',
    typedSearchAttributes: searchAttributesOf(ids),
  };
  return link.call((client) => client.workflow.start('DeliverWebhook', options));
}

const failAlone = () =>
  expect(link.call((client) => client.workflow.getHandle('unknown').cancel())).rejects.toThrow(
    WorkflowNotFoundError,
  );

test.each(['is unavailable', 'hangs'] as const)(
  'while the visibility store %s, a new namespace is set up and workflows start, also after a failed call',
  async (kind) => {
    fault = { methods: VISIBILITY, kind };
    await link.ready();
    await eventually(start);
    await failAlone();
    await start();
    await eventually(async () => expect(await link.state()).toBe('up'));
  },
);

test('attributes that can be neither looked up nor registered do not make Temporal down', async () => {
  fault = { methods: /WorkflowExecutions|SearchAttributes/, kind: 'hangs' };
  await link.ready();
  await eventually(async () => expect(await link.state()).toBe('up'));
});

test('attributes that Temporal has lost are registered again, without the visibility store', async () => {
  await eventually(start);
  fault = { methods: VISIBILITY, kind: 'is unavailable' };
  await operatorService.removeSearchAttributes({ namespace, searchAttributes: NAMES });
  await eventually(() => expect(start()).rejects.toThrow());
  await eventually(start);
});

test('a call that fails for its own reason has no other call wait for a check of the set-up', async () => {
  await eventually(start);
  fault = { methods: /DescribeNamespace|WorkflowExecutions/, kind: 'hangs' };
  await failAlone();
  await expect(start()).resolves.toHaveProperty('workflowId');
});

test('once Temporal is down the link is not ready, until it is back', async () => {
  await eventually(start);
  fault = { methods: /./, kind: 'hangs' };
  expect(await link.state()).toBe('down');
  await eventually(() => expect(link.ready()).rejects.toThrow());
  fault = undefined;
  await eventually(start);
});
