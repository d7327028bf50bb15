import { generateKeyPairSync } from 'node:crypto';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import getPort from 'get-port';
import { snippet } from '../support/docs.js';
import { Program } from '../support/process.js';
import { eventually } from '../support/wait.js';
import { fromConda, pathOf, run } from './tools.js';

let folder: string;
const servers: Program[] = [];

beforeAll(async () => (folder = await mkdtemp(join(tmpdir(), 'olesa-manifests-'))));
afterAll(() => Promise.all(servers.map((each) => each.stop())).then(() => rm(folder, { recursive: true })));

/** A real API server on loopback, with no nodes. Returns the environment in which `kubectl` finds it. */
async function startKubernetes() {
  const [store, peer, port] = [
    `http://127.0.0.1:${await getPort()}`,
    `http://127.0.0.1:${await getPort()}`,
    await getPort(),
  ];
  const key = generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey.export({
    type: 'pkcs1',
    format: 'pem',
  });
  await Promise.all([
    writeFile(join(folder, 'key'), key),
    writeFile(join(folder, 'tokens'), 'test,test,1,system:masters'),
  ]);
  const start = async (name: string, program: string, flags: string) =>
    servers.push(new Program(join(await fromConda(name), program), flags.split(/\s+/), {}, { cwd: folder }));
  await start(
    'etcd',
    'etcd',
    `--listen-client-urls=${store} --advertise-client-urls=${store} --listen-peer-urls=${peer}`,
  );
  await start(
    'kubernetes-server',
    'kube-apiserver',
    `--etcd-servers=${store} --bind-address=127.0.0.1 --secure-port=${port} --advertise-address=127.0.0.1 --endpoint-reconciler-type=none
     --cert-dir=. --token-auth-file=tokens --service-account-key-file=key --service-account-signing-key-file=key --service-account-issuer=test`,
  );
  const env = { HOME: folder, PATH: `${await fromConda('kubernetes-client')}:${process.env.PATH!}` };
  const setUp = `kubectl config set-cluster test --server=https://127.0.0.1:${port} --certificate-authority="$HOME/apiserver.crt" --tls-server-name=kubernetes
    kubectl config set-credentials test --token=test; kubectl config set-context test --cluster=test --user=test; kubectl config use-context test
    kubectl label namespace default pod-security.kubernetes.io/warn=restricted`;
  await eventually(() => run('sh', ['-ec', setUp], { env }), 120_000);
  return env;
}

test('Kubernetes takes the manifests by the commands in the docs, with no warning under the restricted profile', async () => {
  const env = await startKubernetes();
  await writeFile(join(folder, 'production.env'), 'DATABASE_URL=postgres://unused.example.test/db\n');
  await run('cp', ['-r', pathOf('deploy'), folder]);
  const output = await run('sh', ['-ec', `exec 2>&1\n${snippet('deployment.md', 'kubectl apply')}`], {
    env,
    cwd: folder,
  });
  expect(output.trim().split('\n').sort()).toEqual(
    ['deployment.apps', 'poddisruptionbudget.policy', 'secret', 'service'].map(
      (kind) => `${kind}/olesa-webhooks created`,
    ),
  );
}, 600_000);

test('Compose reads its file, and passes extra authorities only when there are some', async () => {
  const [compose] = (
    await run('find', [
      join(await fromConda('docker-compose'), '..'),
      '-name',
      'docker-compose',
      '-type',
      'f',
    ])
  ).split('\n');
  const secrets = [
    'OLESA_PLATFORM_TOKEN',
    'OLESA_ENCRYPTION_KEYS',
    'POSTGRES_PASSWORD',
    'SERVICE_DB_PASSWORD',
    'TEMPORAL_DB_PASSWORD',
  ];
  async function configWith(line: string) {
    await writeFile(join(folder, '.env'), [...secrets.map((name) => `${name}=secret`), line].join('\n'));
    const args = [
      '--file',
      pathOf('docker-compose.yml'),
      '--project-directory',
      folder,
      'config',
      '--format',
      'json',
    ];
    return JSON.parse(await run(compose!, args, { env: {} }));
  }
  expect((await configWith('')).services.webhooks.environment.NODE_EXTRA_CA_CERTS).toBe('');
  const { services, configs } = await configWith('EXTRA_AUTHORITIES="first\nsecond"');
  const name = services.webhooks.environment.NODE_EXTRA_CA_CERTS.slice(1);
  expect([services.webhooks.configs[0].source, configs[name].content]).toEqual([
    name,
    expect.stringMatching(/\nfirst\nsecond\n$/),
  ]);
}, 600_000);
