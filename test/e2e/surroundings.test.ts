/** What operators put around a process: its files, its variables and its tracing. */
import { X509Certificate } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { createServer } from 'node:http2';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterEach, expect, test } from '@jest/globals';
import getPort from 'get-port';
import { bodyOf } from '../support/api.js';
import { runCli } from '../support/process.js';
import { startReceiver } from '../support/receiver.js';
import { Stack } from '../support/stack.js';
import { eventually } from '../support/wait.js';

let stack: Stack;
afterEach(() => stack.stop());

test('a file of authorities that Node cannot load whole stops the start', async () => {
  stack = await new Stack().prepareMigrated();
  const pem = `${stack.authority.rootPem.trim()}\n`;
  const files = {
    'root.cer': new X509Certificate(pem).raw,
    'cut.pem': pem + pem.slice(0, 200),
    'glued.pem': pem.trim() + pem,
    'altered.pem': pem + pem.replace('\nMII', '\nAAA'),
    'wide.pem': Buffer.from(pem, 'utf16le'),
  };
  for (const [name, bytes] of Object.entries(files)) await writeFile(join(stack.folder, name), bytes);
  for (const name of [...Object.keys(files), 'missing.pem']) {
    const result = await runCli(['serve'], { ...stack.env, NODE_EXTRA_CA_CERTS: join(stack.folder, name) });
    expect([name, result]).toEqual([
      name,
      { code: 1, output: expect.stringMatching(/olesa-webhooks: NODE_EXTRA_CA_CERTS .*\n$/) },
    ]);
  }
});

test('it starts and delivers with no home folder, and authorities as Windows saves them', async () => {
  stack = await new Stack().prepareMigrated();
  await writeFile(
    stack.env.NODE_EXTRA_CA_CERTS!,
    `\uFEFF${stack.authority.rootPem.replaceAll('\n', '\r\n')}`,
  );
  // Root may read any folder, so this one is none.
  await stack.serve('all', { HOME: '/dev/null', XDG_CACHE_HOME: undefined });
  const { account, hook } = await stack.customer();
  await account.report();
  await hook.entry({ status: 'succeeded' });
});

test("traces that are sent by HTTP to a collector's gRPC port get one warning, and one line when they go again", async () => {
  const port = await getPort();
  let connections = 0;
  const grpc = createServer()
    .on('connection', () => connections++)
    .listen(port, '127.0.0.1');
  await (stack = new Stack()).start({
    OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${port}`,
    OTEL_BSP_SCHEDULE_DELAY: '50',
    OTEL_EXPORTER_OTLP_TIMEOUT: '1000',
  });
  const told = () => stack.logs().flatMap(({ msg }) => (msg.startsWith('Traces') ? msg : []));
  const tracingUntil = (check: () => void) =>
    eventually(() => stack.platform.get('/v1/platform/status').then(check));

  await tracingUntil(() => expect([told().length > 0, connections > 3]).toEqual([true, true]));
  expect(told()).toEqual([expect.stringContaining('OTEL_EXPORTER_OTLP_PROTOCOL=grpc')]);
  await new Promise((resolve) => grpc.close(resolve));
  const collector = await startReceiver({ port, respond: (_, response) => response.end() });
  await tracingUntil(() => expect(told().slice(1)).toEqual(['Traces are exported again']));
  await collector.close();
});

test("an injected OpenTelemetry agent adds no header to a send, and sees no receiver's or caller's path or query", async () => {
  const collector = await startReceiver({ respond: (_, response) => response.end() });
  await (stack = new Stack()).start({
    NODE_OPTIONS: `--require ${fileURLToPath(new URL('../support/tracing-agent.cjs', import.meta.url))}`,
    OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${collector.port}`,
    OTEL_EXPORTER_OTLP_PROTOCOL: 'http/json',
    OTEL_BSP_SCHEDULE_DELAY: '50',
  });
  const [account, server] = [await stack.account(), await stack.endpoint()];
  const hook = await account.connect({ ...server, url: `${server.url}/hush-path?token=hush-query` });
  await bodyOf(200, stack.operator.get('/v1/platform/receivers?account_id=hush-caller'));
  await account.report();
  expect(Object.keys((await hook.received(1))[0]!.headers)).not.toContain('traceparent');

  const spans = () => collector.requests.map(({ body }) => body.toString()).join();
  // The agent's own request shows that it works.
  await eventually(() => expect(spans()).toMatch(/agent-check[^]*"name":"attempt"/));
  expect(spans()).not.toContain('hush');
  await collector.close();
});
