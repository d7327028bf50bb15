import { randomUUID } from 'node:crypto';
import { Agent, get } from 'node:http';
import { setTimeout } from 'node:timers/promises';
import { bodyOf, type Reply, reportFor } from '../test/support/api.js';
import type { Stack } from '../test/support/stack.js';
import { type Lab, OUTPUT } from './lab.js';
import {
  alternating,
  type Figure,
  median,
  progress,
  ratio,
  repeated,
  residentMb,
  shown,
  timed,
} from './measure.js';

const LARGE = 'x'.repeat(15 * 1024 * 1024);
const LIMIT_MB = 1_610;
const FLOOD = 4_000;
const DELIVERIES = 200;

/** Bodies are encoded in advance, so that encoding does not count as the service's delay. */
const encoded = (body: unknown): Buffer => Buffer.from(JSON.stringify(body));

/** Sends the largest allowed requests to a service with a 512 MB heap, while another account sends small reports. */
async function largeInput(lab: Lab): Promise<Figure[]> {
  const stack = await lab.stack('all', { NODE_OPTIONS: '--max-old-space-size=512' });
  const account = await stack.account();
  const post = (path: string, body: Buffer): Promise<Reply> =>
    stack.platform.post(`/v1/platform/${path}`, body);
  const stored = reportFor(account.id, { output: LARGE }) as { run_id: string };
  await bodyOf(202, post('runs', encoded(stored)));
  // Each report is for a new run, because a duplicate is not stored.
  const reports = (length: number): Buffer[] =>
    Array.from({ length }, () => encoded(reportFor(account.id, { output: LARGE })));
  const batches = (length: number): Buffer[] =>
    Array.from({ length }, () =>
      encoded({
        runs: Array.from({ length: 500 }, (): unknown => reportFor('b', { output: LARGE.slice(0, 32_000) })),
      }),
    );
  const [first] = reports(1) as [Buffer];
  const oneMs = await timed(() => post('runs', first));
  const deep = Buffer.from(`{"extra":${'['.repeat(8e6)}${']'.repeat(8e6)}}`);
  const wide = Buffer.from(`{"extra":[${'{},'.repeat(999_000)}{}]}`);

  async function during(name: string, sends: (() => Promise<Reply>)[]): Promise<Figure> {
    progress(`Load: ${name}`);
    const state = { isOver: false };
    const replies = Promise.all(sends.map((send) => send())).finally(() => (state.isOver = true));
    const delays: number[] = [];
    do {
      delays.push(
        await timed(() => bodyOf(202, stack.platform.post('/v1/platform/runs', reportFor('small')))),
      );
      await setTimeout(100);
    } while (!state.isOver);
    const codes = (await replies).map(({ status, body }) =>
      status < 500 ? String(status) : (body as { code: string }).code,
    );
    const tally = [...new Set(codes)].map(
      (code) => `${codes.filter((each) => each === code).length} × ${code}`,
    );
    const worst = Math.max(...delays);
    return {
      name: `the slowest small report, beside ${name}`,
      value: `${shown(worst)} ms; ${tally.join(', ')}`,
      target: `≤ ${shown(2 * oneMs)} ms, two large reports`,
      holds: worst <= 2 * oneMs && codes.every((code) => /^\d+$|^overloaded$/.test(code)),
    };
  }

  type Sends = (() => Promise<Reply>)[];
  const posting = (path: string, bodies: Buffer[]): Sends => bodies.map((body) => () => post(path, body));
  const wides = posting('runs', Array<Buffer>(30).fill(wide));
  const reads: Sends = Array.from({ length: 10 }, () => () => account.api.get(`/v1/runs/${stored.run_id}`));
  const figures = [
    await during('JSON 8,000,000 deep', posting('runs', [deep])),
    await during('thirty bodies of 999,000 values', wides),
    await during('thirty reports of 15 MiB', posting('runs', reports(30))),
    await during('ten full batches', posting('runs/batch', batches(10))),
    await during('ten reads of a 15 MiB run', reads),
  ];
  const mixed = [
    ...posting('runs', reports(10)),
    ...posting('runs/batch', batches(5)),
    ...wides.slice(20),
    ...reads,
  ];
  const { name, value } = await during('all of those at once', mixed);
  const mb = residentMb(stack.service.child.pid ?? 0, 'VmHWM');
  figures.push(
    { name, value },
    {
      name: 'peak resident memory during the large requests',
      value: `${shown(mb)} MB`,
      target: `≤ ${LIMIT_MB} MB, the container's limit`,
      holds: mb <= LIMIT_MB,
    },
  );
  await stack.service.stop();
  return figures;
}

/** The CPU of the service and PostgreSQL for one request of a flood over fifty connections. */
async function floodCpu(lab: Lab, stack: Stack, path: string): Promise<number> {
  const agent = new Agent({ keepAlive: true });
  const ask = (): Promise<unknown> =>
    new Promise((resolve, reject) => {
      const headers = { Authorization: `Bearer ${randomUUID()}` };
      get(stack.service.url + path, { agent, headers }, (reply) => reply.resume().on('end', resolve)).on(
        'error',
        reject,
      );
    });
  const ms = await lab.cpuFor(stack, () =>
    Promise.all(Array.from({ length: 50 }, () => repeated(FLOOD / 50, ask))),
  );
  agent.destroy();
  return ms / FLOOD;
}

async function deliveryRate(stack: Stack): Promise<number> {
  const { account, hook } = await stack.customer();
  const ms = await timed(() =>
    account.reportMany(DELIVERIES, OUTPUT).then(() => hook.received(DELIVERIES, 120_000)),
  );
  return (DELIVERIES / ms) * 1000;
}

/** Large input, a flood of wrong keys, and tracing to a collector that never answers. */
export async function load(lab: Lab): Promise<Figure[]> {
  const figures = await largeInput(lab);
  const plain = await lab.stack('all');
  const collector = await plain.endpoint(() => undefined, { tls: undefined });
  const traced = await lab.stack('all', {
    OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${collector.port}`,
  });
  const rounds = { warmUp: 1, counted: 3 };
  const rates = await alternating('Load: tracing', rounds, {
    on: () => deliveryRate(traced),
    off: () => deliveryRate(plain),
  });
  const cpu = await alternating('Load: floods', rounds, {
    wrong: () => floodCpu(lab, plain, '/v1/webhooks'),
    health: () => floodCpu(lab, plain, '/healthz'),
  });
  return [
    ...figures,
    ratio('deliveries with tracing, against without', median(rates.on), median(rates.off), 'a second', [
      '≥',
      0.8,
    ]),
    ratio('CPU for a wrong key, against /healthz', median(cpu.wrong), median(cpu.health), 'ms', ['≤', 2]),
  ];
}
