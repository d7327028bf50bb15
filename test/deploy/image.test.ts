import { readFileSync } from 'node:fs';
import { chmod, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { Program } from '../support/process.js';
import { Stack } from '../support/stack.js';
import { isSignedWith } from '../support/verify.js';
import { pathOf, run } from './tools.js';

test('the image builds from a clone with Windows line ends, and delivers as its own user, writing no file', async () => {
  const folder = await mkdtemp(join(tmpdir(), 'olesa-image-'));
  await chmod(folder, 0o755);
  const storage = join(folder, 'storage.conf');
  await writeFile(
    storage,
    `[storage]\ndriver = "vfs"\ngraphroot = "${folder}/graph"\nrunroot = "${folder}/run"\n`,
  );
  const own = { BUILDAH_ISOLATION: 'chroot', CONTAINERS_STORAGE_CONF: storage };
  const options = { env: { ...process.env, ...own }, cwd: folder };
  const buildah = async (...args: string[]) => (await run('buildah', args, options)).trim();
  const stack = await new Stack().prepare();
  try {
    const base = /^FROM (\S+)/m.exec(readFileSync(pathOf('Dockerfile'), 'utf8'))![1]!;
    await run('sh', [pathOf('test/deploy/stand-in-base.sh'), base], options);
    await run(
      'sh',
      ['-c', 'umask 077 && git clone --config core.autocrlf=true "$0" clone', pathOf('.')],
      options,
    );
    await buildah('build', '--pull-never', '--format', 'docker', '--tag', 'olesa-webhooks', 'clone');
    const container = await buildah('from', '--pull-never', 'olesa-webhooks');
    const { Cmd, Healthcheck } = JSON.parse(await buildah('inspect', container)).Docker.config;

    await chmod(stack.folder, 0o755);
    const env = Object.entries({ ...stack.env, HOST: '127.0.0.1' }).flatMap(([name, value]) =>
      value ? `--env=${name}=${value}` : [],
    );
    const program = new Program(
      'buildah',
      ['run', ...env, `--volume=${stack.folder}:${stack.folder}:ro`, container, '--', ...Cmd],
      own,
    );
    const [, pid, url] = await program.printed(/"pid":(\d+).*"url":"([^"]+)","msg":"listening"/);
    stack.service = Object.assign(program, { url: url! });
    try {
      expect(readFileSync(`/proc/${pid!}/status`, 'utf8')).toMatch(/^Uid:\s+1000\s/m);
      const { account, hook } = await stack.customer();
      await account.report();
      expect(await isSignedWith(hook.secret, (await hook.received(1))[0]!)).toBe(true);
      await buildah('run', `--env=PORT=${new URL(url!).port}`, container, '--', ...Healthcheck.Test.slice(1));
    } finally {
      process.kill(Number(pid), 'SIGTERM');
    }
    expect(await program.exited).toBe(0);
    const root = await buildah('mount', container);
    expect(
      await run('find', [
        root,
        '-type',
        'f',
        '-uid',
        '1000',
        '-newer',
        join(stack.folder, 'root.pem'),
        '-not',
        '-path',
        '*/home/node/.*',
      ]),
    ).toBe('');
  } finally {
    await stack.stop();
    await rm(folder, { recursive: true, force: true });
  }
}, 1_200_000);
