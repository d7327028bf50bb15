import { once } from 'node:events';
import { connect, createSecureServer, type IncomingHttpHeaders, type ServerHttp2Stream } from 'node:http2';
import type { AddressInfo } from 'node:net';
import { dirname } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { relay } from '../support/grpc-relay.js';
import { Program } from '../support/process.js';
import { Stack } from '../support/stack.js';
import { eventually } from '../support/wait.js';

const API_KEY = 'temporal-api-key';
const stack = new Stack();
const upstream = connect(`http://${process.env.TEST_TEMPORAL_ADDRESS!}`);
const front = createSecureServer().on('stream', answer);

/** Like a hosted Temporal: TLS, an API key, and no operator service. */
function answer(stream: ServerHttp2Stream, headers: IncomingHttpHeaders) {
  stream.on('error', () => undefined);
  if (headers.authorization !== `Bearer ${API_KEY}` || headers[':path']!.includes('OperatorService')) {
    stream.respond({ 'content-type': 'application/grpc', 'grpc-status': '7' }, { endStream: true });
    return;
  }
  relay(stream, headers, upstream);
}

afterAll(async () => {
  await stack.stop();
  upstream.destroy();
  front.close();
});

test('over TLS with an API key, the log says what to run, and delivery begins once that is done', async () => {
  await stack.prepare();
  front.setSecureContext(await stack.authority.issue(['temporal.example.test']));
  await once(front.listen(0, '127.0.0.1'), 'listening');
  const hosted = {
    TEMPORAL_ADDRESS: `127.0.0.1:${(front.address() as AddressInfo).port}`,
    TEMPORAL_NAMESPACE: 'hosted',
    TEMPORAL_API_KEY: API_KEY,
    TEMPORAL_TLS_SERVER_NAME: 'temporal.example.test',
    TEMPORAL_TLS_SERVER_CA_CERT_DATA: stack.authority.rootPem,
  };
  const refused = await stack.serve('api', { ...hosted, TEMPORAL_API_KEY: 'wrong' });
  await refused.printed(/Temporal denies permission/);
  await refused.stop();

  const service = await stack.serve('all', hosted);
  const { account, hook } = await stack.customer();
  const { run_id } = await account.report();
  expect((await stack.operator.get(`/v1/platform/runs/${run_id}`)).body.data[0].deliveries).toMatchObject([
    { status: 'pending', temporal_url: null },
  ]);
  await eventually(async () =>
    expect(await stack.as().get('/readyz')).toMatchObject({ status: 200, body: { temporal: 'not_set_up' } }),
  );

  for (const advice of [
    /temporal operator namespace create [^"]+/,
    /temporal operator search-attribute create [^"]+/,
  ]) {
    const [command] = await service.printed(advice);
    const administrator = new Program('sh', ['-c', command], {
      TEMPORAL_ADDRESS: process.env.TEST_TEMPORAL_ADDRESS,
      PATH: `${dirname(process.env.TEST_TEMPORAL_BINARY!)}:${process.env.PATH!}`,
    });
    expect(await administrator.exited).toBe(0);
  }
  expect(await hook.entry({ status: 'succeeded' })).toMatchObject({ attempts: 1 });
  expect(service.output).not.toContain(API_KEY);
});
