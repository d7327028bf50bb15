import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { bodyOf } from '../support/api.js';
import { type Env, Program } from '../support/process.js';
import { replyCheck } from '../support/reply-check.js';
import { Stack } from '../support/stack.js';

const pathOf = (relative: string) => fileURLToPath(new URL(relative, import.meta.url));

/** Not whether input is accepted: the service forgives more, and refuses more, than a schema can say. */
const CHECKS = [
  'not_a_server_error',
  'status_code_conformance',
  'content_type_conformance',
  'response_headers_conformance',
  'response_schema_conformance',
];

const stack = new Stack();
const programs: Program[] = [];
let document: any;
let ids: Env;
let holdId: string;

async function run(command: string, args: string[], env: Env): Promise<string> {
  const program = new Program(command, args, env, { cwd: stack.folder });
  programs.push(program);
  if ((await program.exited) !== 0) throw new Error(program.output);
  return program.output;
}

beforeAll(async () => {
  await stack.start();
  const { account, hook } = await stack.customer();
  const { run_id, event_id } = await account.report();
  const delivery = await hook.entry({ status: 'succeeded' });
  const spare = await account.connect(await stack.endpoint());
  ids = {
    ACCOUNT_ID: account.id,
    RECEIVER_ID: hook.id,
    SPARE_RECEIVER_ID: spare.id,
    DELIVERY_ID: delivery.id,
    RUN_ID: run_id,
    EVENT_ID: event_id,
  };

  // A generated URL must never be dialled: all sending is held, no worker runs, and loopback is refused.
  ({ id: holdId } = await bodyOf(
    201,
    stack.platform.post('/v1/platform/holds', { reason: 'Fuzzing', all: true }),
  ));
  await stack.service.stop();
  await stack.serve('api', { OLESA_UNSAFE_ALLOW_LOOPBACK: 'false' });
  document = await bodyOf(200, stack.as().get('/openapi.json'));
}, 180_000);

afterAll(async () => {
  await Promise.all(programs.map((program) => program.stop()));
  await stack.stop();
});

test("Redocly's recommended rules find no error and no warning", async () => {
  await writeFile(join(stack.folder, 'openapi.json'), JSON.stringify(document, null, 2));
  await run(
    pathOf('../../node_modules/.bin/redocly'),
    ['lint', '--extends=recommended-strict', '--format=stylish', 'openapi.json'],
    {
      REDOCLY_TELEMETRY: 'off',
      REDOCLY_SUPPRESS_UPDATE_NOTICE: 'true',
    },
  );
});

test('every operation and JSON body has a name of its own', () => {
  const operations = Object.values<object>({ ...document.paths, ...document.webhooks }).flatMap(
    Object.values,
  );
  for (const { operationId, requestBody, responses } of operations) {
    expect(operationId).toMatch(/^[a-z][A-Za-z]+$/);
    for (const body of [requestBody, ...Object.values(responses)]) {
      const json = body?.content?.['application/json'];
      if (json) expect([operationId, Object.keys(json.schema)]).toEqual([operationId, ['$ref']]);
    }
  }
});

test('it says which token opens a route, which bodies are optional, and what a batch holds', () => {
  const { paths, components } = document;
  expect(paths['/v1/webhooks'].post).toMatchObject({
    security: [{ apiKey: [] }, { platformToken: [] }],
    requestBody: { required: true },
  });
  expect(paths['/v1/platform/holds']).toMatchObject({
    get: { security: [{ operatorToken: [] }, { platformToken: [] }] },
    post: { security: [{ platformToken: [] }] },
  });
  expect(paths['/v1/webhooks/{id}/recover'].post.requestBody.required).toBe(false);
  expect(components.schemas.ReportBatch.properties.runs.items).toEqual({
    $ref: '#/components/schemas/Report',
  });
});

test('the check of replies refuses a status, a code or a field that the document lacks', async () => {
  const check = replyCheck(JSON.stringify(document));
  const path = '/v1/platform/status';
  const [good, refused] = [await stack.operator.get(path), await stack.as().get(path)];
  for (const reply of [good, refused]) check('GET', path, reply);
  for (const reply of [
    { ...good, status: 201 },
    { ...good, body: { ...good.body, extra: 1 } },
    { ...good, body: { ...good.body, due: '1' } },
    { ...refused, body: { ...refused.body, code: 'forbidden' } },
  ]) {
    expect(() => check('GET', path, reply)).toThrow('departs from');
  }
});

test('generated requests get no 500, and no reply that departs from the document', async () => {
  const { url } = stack.service;
  const output = await run(
    process.env.SCHEMATHESIS ?? 'schemathesis',
    [
      `--config-file=${pathOf('schemathesis.toml')}`,
      'run',
      `${url}/openapi.json`,
      `--url=${url}`,
      '--exclude-operation-id=liftHold',
      `--checks=${CHECKS.join(',')}`,
      '--phases=fuzzing',
      '--max-examples=30',
      '--generation-database=none',
      '--no-shrink',
      '--no-color',
    ],
    { ...ids, TOKEN: stack.platformToken },
  );
  expect(Number(/(\d+) generated, \1 passed/.exec(output)?.[1])).toBeGreaterThan(500);
  expect(stack.logs().filter(({ msg }) => msg === 'A request failed')).toEqual([]);
  expect(await stack.sql('SELECT id FROM holds WHERE id = $1', [holdId])).toHaveLength(1);
  // The requests got as far as changing the receiver.
  const changes = await stack.sql(
    "SELECT 1 FROM audit_log WHERE receiver_id = $1 AND actor_type = 'platform'",
    [ids.RECEIVER_ID],
  );
  expect(changes).not.toEqual([]);
}, 600_000);
