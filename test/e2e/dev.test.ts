import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { chmod, mkdir, mkdtemp, readdir, rm, stat, writeFile } from 'node:fs/promises';
import { connect } from 'node:net';
import { once } from 'node:events';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { createDatabase } from '../support/database.js';
import { cli, type Program, runCli } from '../support/process.js';
import { startReceiver } from '../support/receiver.js';
import { eventually } from '../support/wait.js';

let folder: string;
const started: Program[] = [];

beforeAll(async () => {
  folder = await mkdtemp(join(tmpdir(), 'olesa-dev-'));
});
afterAll(async () => {
  await Promise.all(started.map((program) => program.stop('SIGTERM')));
  await rm(folder, { recursive: true, force: true });
});

async function dev(name: string, flags: string[] = [], env = {}) {
  const program = cli(['dev', '--data-dir', join(folder, name), '--port', '0', ...flags], env);
  started.push(program);
  await program.printed(/as the customer:\n.*\n/);
  return Object.assign(program, { curls: program.output.match(/curl .*/g)! });
}

const modeOf = async (name: string) => (await stat(join(folder, name))).mode & 0o7777;

async function paste(line: string | undefined) {
  return JSON.parse((await promisify(execFile)('sh', ['-c', `${line!} --noproxy '*'`])).stdout);
}

test('dev delivers a sample, keeps its data through kill -9, and stops everything on Ctrl-C', async () => {
  const first = await dev('a folder');
  expect(first.output).toContain('Delivered and verified: agent.run.succeeded');
  expect(first.output).toContain('Loopback receivers are allowed');
  expect(await modeOf('a folder')).toBe(0o700);
  await first.stop('SIGKILL');

  await chmod(join(folder, 'a folder'), 0o755);
  const second = await dev('a folder', [], {
    PGSSLMODE: 'require',
    PGCHANNELBINDING: 'require',
    PGSERVICE: 'other',
  });
  expect(await modeOf('a folder')).toBe(0o700);
  const apiKey = /API key +(\S+)/;
  expect(apiKey.exec(second.output)![1]).toBe(apiKey.exec(first.output)![1]);
  expect(await paste(second.curls[0])).toMatchObject({ deliveries: 1, duplicate: false });
  await second.printed(/Delivered and verified.*\n.*"Done\."/);
  expect((await paste(second.curls[2])).data).toHaveLength(2);
  expect((await fetch(/Settings page +(\S+)/.exec(second.output)![1]!)).status).toBe(200);
  const ui = new URL(/Web UI +(\S+)/.exec(second.output)![1]!);
  expect((await fetch(ui)).status).toBe(200);

  expect(await second.stop('SIGINT')).toBe(0);
  await expect(once(connect(Number(ui.port), '127.0.0.1'), 'connect')).rejects.toMatchObject({
    code: 'ECONNREFUSED',
  });
});

test('dev uses the servers it is given, and --strict connects no loopback receiver', async () => {
  const servers = {
    DATABASE_URL: await createDatabase(),
    TEMPORAL_ADDRESS: process.env.TEST_TEMPORAL_ADDRESS,
    OLESA_TASK_QUEUE: randomUUID(),
  };
  const strict = await dev('given', ['--strict'], servers);
  expect(strict.output).not.toContain('Starting');
  expect((await paste(strict.curls[1])).data).toEqual([]);
  const refused = await paste(
    `${strict.curls[1]!} -H 'Content-Type: application/json' -d '{"url":"https://localhost/"}'`,
  );
  expect(refused.status).toBe(422);
});

test('a port in use gets one clear line', async () => {
  const holder = await startReceiver();
  const result = await runCli(['dev', '--data-dir', join(folder, 'busy'), '--port', String(holder.port)]);
  await holder.close();
  expect(result).toEqual({
    code: 1,
    output: `olesa-webhooks: Port ${holder.port} is in use. Stop what holds it, or choose another with --port.\n`,
  });
});

test.each([
  ['a project', 0o755, 'notes.txt'],
  ['a shared folder', 0o1777, 'dev.json'],
])('%s is refused as the data folder, and left as it is', async (name, mode, file) => {
  const path = join(folder, name);
  await mkdir(path);
  await chmod(path, mode);
  await writeFile(join(path, file), '');

  expect(await runCli(['dev', '--data-dir', path, '--port', '0'])).toEqual({
    code: 1,
    output: expect.stringMatching(/^olesa-webhooks: .* a folder of its own\.\n$/),
  });
  expect([await modeOf(name), await readdir(path)]).toEqual([mode, [file]]);
});

test('dev --demo keeps traffic going to a failing and a paused receiver, and adds none at a second start', async () => {
  for (let start = 0; start < 2; start++) {
    const demo = await dev('demo', ['--demo']);
    const [url, token] = [/Console +(\S+)\/console/, /Operator token +(\S+)/].map(
      (line) => line.exec(demo.output)![1]!,
    );
    const look = async (path: string): Promise<any> =>
      (await fetch(`${url!}/v1/platform/${path}`, { headers: { Authorization: `Bearer ${token!}` } })).json();
    await eventually(async () => {
      const { held, failing_receivers } = await look('status');
      expect(Math.min(held, failing_receivers)).toBeGreaterThan(0);
    });
    expect((await look('receivers')).data).toHaveLength(6);
    expect(await demo.stop('SIGINT')).toBe(0);
  }
}, 150_000);
