import { execFile } from 'node:child_process';
import { mkdtemp, readdir, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import getPort from 'get-port';
import { snippet } from '../support/docs.js';
import { Program } from '../support/process.js';
import { SECRET, signed } from '../support/signed.js';
import { eventually } from '../support/wait.js';

const CHECKOUT = fileURLToPath(new URL('../..', import.meta.url));
let home: string;
let packed: { filename: string; unpackedSize: number };
let installed: string[];

const run = async (command: string, ...args: string[]) =>
  (await promisify(execFile)(command, args, { cwd: home })).stdout;

beforeAll(async () => {
  home = await mkdtemp(join(tmpdir(), 'olesa-receiver-'));
  await writeFile(join(home, 'package.json'), '{}');
  [packed] = JSON.parse(await run('npm', 'pack', '--json', join(CHECKOUT, 'packages/receiver')));
  await run('npm', 'install', '--no-audit', `./${packed.filename}`);
  installed = (await readdir(join(home, 'node_modules'))).filter((name) => !name.startsWith('.'));
  await run('npm', 'install', '--prefer-offline', '--no-audit', 'express@5', 'fastify@5');
}, 300_000);
afterAll(() => rm(home, { recursive: true, force: true }));

test('it installs alone, in under 1 MB', () => {
  expect(installed).toEqual(['olesa-receiver']);
  expect(packed.unpackedSize).toBeLessThan(1e6);
});

test.each(['mts', 'cts'])('a .%s file loads it with types, under module node16', async (extension) => {
  const { event, headers, body } = signed();
  await writeFile(
    join(home, `check.${extension}`),
    `import { verifyWebhook, type WebhookNotice } from 'olesa-receiver';
     const request = ${JSON.stringify({ secret: SECRET, headers, body })};
     // @ts-expect-error The cost is a string, so the types are not \`any\`.
     const cost: number = verifyWebhook(request).data.cost;
     const count: number = verifyWebhook<WebhookNotice>(request).data.undelivered;
     console.log(verifyWebhook(request).id);`,
  );
  await run(join(CHECKOUT, 'node_modules/.bin/tsc'), '--strict', '--module', 'node16', `check.${extension}`);
  const compiled = `check.${extension.replace('t', 'j')}`;
  expect(await run(process.execPath, '--no-experimental-require-module', compiled)).toBe(`${event.id}\n`);
});

test('its command verifies a captured request', async () => {
  const { headers, body } = signed();
  await writeFile(join(home, 'body.json'), body);
  const lines = Object.entries(headers).flatMap(([name, value]) => ['-H', `${name}: ${value}`]);
  expect(
    await run('npx', '--no', 'olesa-receiver', 'verify', '--secret', SECRET, '--body', 'body.json', ...lines),
  ).toBe('valid\n');
});

const SERVE_FETCH = `
  import { createServer } from 'node:http';
  createServer(async (incoming, outgoing) => {
    const request = new Request('http://any/', { method: 'POST', headers: incoming.headers, body: incoming, duplex: 'half' });
    outgoing.writeHead((await POST(request)).status).end();
  }).listen(PORT, '127.0.0.1');`;

test.each([
  ["from 'express'", `app.listen(PORT, '127.0.0.1');`],
  ["from 'fastify'", `await app.listen({ port: PORT, host: '127.0.0.1' });`],
  ['function POST', SERVE_FETCH],
])("the docs' handler with %s stores a genuine event, and refuses a forged one", async (marker, serve) => {
  const port = await getPort();
  const code = `const store = (event) => console.log('stored', event.id), PORT = ${port};\n${snippet('receiver-kit.md', marker)}${serve}`;
  const server = new Program(
    process.execPath,
    ['--input-type=module', '-e', code],
    { OLESA_WEBHOOK_SECRET: SECRET },
    { cwd: home },
  );
  const post = async ({ headers, body }: ReturnType<typeof signed>) => {
    const request = { method: 'POST', headers: { ...headers, 'Content-Type': 'application/json' }, body };
    return (await fetch(`http://127.0.0.1:${port}/hooks/olesa`, request)).status;
  };
  try {
    expect(await eventually(() => post(signed({ secret: 'whsec_forged' })))).toBe(401);
    const genuine = signed();
    expect(await post(genuine)).toBe(204);
    await server.printed(new RegExp(`stored ${genuine.event.id}`));
  } finally {
    await server.stop();
  }
});
