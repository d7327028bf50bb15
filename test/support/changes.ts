/** A mix of every kind of change after a backup, and the checks that a restore has undone none of them. */
import { randomUUID } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect } from '@jest/globals';
import { bodyOf, reportFor } from './api.js';
import { dumpOf, sql } from './database.js';
import { snippet } from './docs.js';
import { type Env, MAIN, Program } from './process.js';
import type { Stack } from './stack.js';
import { eventIn } from './verify.js';

/** Runs the block of the page that holds `marker`, as written, and returns what it printed. */
export async function paste(stack: Stack, page: string, marker: string, env: Env = {}): Promise<string> {
  const bin = `SELECT setting FROM pg_config WHERE name = 'BINDIR'`;
  const [{ setting: programs }] = await sql(process.env.TEST_POSTGRES_URL!, bin);
  await writeFile(join(stack.folder, 'olesa-webhooks'), `#!/bin/sh\nexec node ${MAIN} "$@"`, { mode: 0o755 });
  const PATH = `${programs}:${stack.folder}:${process.env.PATH!}`;
  const shell = new Program(
    'sh',
    ['-ec', snippet(page, marker)],
    { ...stack.env, PATH, OLESA: stack.service.url, ...env },
    { cwd: stack.folder },
  );
  if ((await shell.exited) !== 0) throw new Error(`"${marker}" failed:\n${shell.output}`);
  return shell.output;
}

type Customer = Awaited<ReturnType<Stack['customer']>>;

interface Case {
  change: () => Promise<unknown>;
  /** Runs after the hold is lifted. By default, the customer's one event must arrive. */
  check?: () => Promise<unknown>;
  /** Reports that the platform sends again after the restore. */
  reports?: object[];
}

/** The text of all that is erased. */
const HUSH = 'hush-hush';
const TYPE = { description: { en: 'a', ru: 'a' }, example: {} };

/** Each prepares a customer, who has one event waiting, before the backup. */
function kinds(stack: Stack): Record<string, (customer: Customer, own: string) => Case | Promise<Case>> {
  const { platform } = stack;
  const hold = (fields: object) =>
    bodyOf(201, platform.post('/v1/platform/holds', { reason: 'Why', ...fields }));
  const arrives = ({ hook }: Customer) => hook.holds(1, 'status=succeeded');
  const isRefused = (token: string) => bodyOf(401, stack.as(token).get('/v1/me'));
  const waits = async ({ hook }: Customer, waiting_for: string) => {
    await hook.entry({ waiting_for });
    expect(hook.server.requests).toEqual([]);
  };
  const post = ({ account, hook }: Customer, path: string, body?: object) =>
    bodyOf(200, account.api.post(`${hook.path}/${path}`, body));
  const patch = ({ account, hook }: Customer, body: object) =>
    bodyOf(200, account.api.call('PATCH', hook.path, body));
  const importing = async (receiver: object) =>
    JSON.stringify(
      await bodyOf(
        200,
        platform.post('/v1/platform/receivers/import', { receivers: [receiver], overwrite: true }),
      ),
    );
  const erasing = (path: (report: any) => string) => async (c: Customer, own: string) => {
    const erased = await c.account.report({ output: HUSH });
    return {
      change: () => bodyOf(204, platform.delete(`${own}/${path(erased)}`)),
      reports: [reportFor(c.account.id, { run_id: erased.run_id, output: HUSH })],
      check: async () => {
        await arrives(c);
        expect(c.hook.server.requests.map((request) => eventIn(request).id)).not.toContain(erased.event_id);
      },
    };
  };

  return {
    'a key is revoked': async (_, own) => {
      const { id, key } = await bodyOf(201, platform.post(`${own}/api-keys`, { scopes: ['agents'] }));
      return {
        change: () => bodyOf(204, platform.delete(`${own}/api-keys/${id}`)),
        check: () => isRefused(key),
      };
    },
    'links are ended': async (_, own) => {
      const { url } = await bodyOf(201, platform.post(`${own}/portal-sessions`));
      return {
        change: () => bodyOf(204, platform.delete(`${own}/portal-sessions`)),
        check: () => isRefused(url.split('#token=')[1]),
      };
    },
    'a key and a link are made': (_, own) => ({
      change: async () => {
        await bodyOf(201, platform.post(`${own}/api-keys`, { scopes: ['agents'] }));
        await bodyOf(201, platform.post(`${own}/portal-sessions`));
      },
    }),
    'a receiver is disabled': ({ hook }) => ({
      change: () => hook.disable(),
      check: async () => {
        await hook.entry({ status: 'cancelled' });
        expect(hook.server.requests).toEqual([]);
      },
    }),
    'a receiver is replaced': ({ account, hook }) => ({
      change: async () => {
        const heir = await account.connect(await stack.endpoint());
        await hook.disable();
        const takeover = await account.api.post(`${heir.path}/recover`, {
          from_receiver_id: hook.id,
          since: '2000-01-01T00:00:00Z',
        });
        expect(takeover.status).toBeLessThan(300);
      },
      check: () => hook.entry({ status: 'cancelled' }),
    }),
    'an event is sent again': (c) => ({
      change: async () => {
        const recovery = { since: '2000-01-01T00:00:00Z', include_pending: true };
        expect((await c.account.api.post(`${c.hook.path}/recover`, recovery)).status).toBeLessThan(300);
      },
    }),
    'a filter and a header are changed': (c) => ({
      change: () => patch(c, { kinds: ['none'], headers: { 'X-Token': 'new' } }),
      check: () => waits(c, 'resume'),
    }),
    'a secret is rotated, and the receiver resumed': (c) => ({
      change: async () => {
        for (const path of ['pause', 'rotate-secret', 'resume']) await post(c, path);
      },
      check: () => waits(c, 'resume'),
    }),
    'an import overwrites a receiver': (c) => ({
      change: () =>
        importing({
          account_id: c.account.id,
          id: c.hook.id,
          secret: c.hook.secret,
          url: `${c.hook.server.url}/new`,
        }),
      check: () => waits(c, 'resume'),
    }),
    'a receiver is paused for a day': (c) => {
      const until = new Date(Date.now() + 86_400_000).toISOString().replace(/\.\d+Z/, '+00:00');
      return {
        change: () => post(c, 'pause', { until }),
        check: async () => {
          await waits(c, 'resume');
          expect(await bodyOf(200, c.account.api.get(c.hook.path))).toMatchObject({ paused_until: until });
        },
      };
    },
    'a receiver is resumed': async (c) => {
      await post(c, 'pause');
      return { change: () => post(c, 'resume') };
    },
    'a run is erased': erasing(({ run_id }) => `runs/${run_id}`),
    'an event is erased': erasing(({ event_id }) => `events/${event_id}`),
    'a run is reported and erased': ({ account }, own) => {
      const report = reportFor(account.id, { output: HUSH });
      return {
        change: async () => {
          await account.report(report);
          await bodyOf(204, platform.delete(`${own}/runs/${report.run_id}`));
        },
        reports: [report],
      };
    },
    'an account is erased': async ({ account, hook }, own) => {
      const { run_id } = await account.report({ output: HUSH });
      return {
        change: () => bodyOf(204, platform.delete(own)),
        reports: [reportFor(account.id, { run_id, output: HUSH })],
        check: async () => {
          await isRefused(account.key);
          expect(hook.server.requests).toEqual([]);
          expect(await dumpOf(stack.env.DATABASE_URL!)).not.toContain(account.id);
        },
      };
    },
    'an account is held': (c) => ({
      change: () => hold({ account_id: c.account.id }),
      check: () => waits(c, 'hold'),
    }),
    'a hold on a host is lifted': async ({ hook }) => {
      const { id } = await hold({ host: hook.server.name });
      return { change: () => bodyOf(204, platform.delete(`/v1/platform/holds/${id}`)) };
    },
    'a type is deleted, and another declared': async () => {
      const path = (name: string) => `/v1/platform/event-types/${name}`;
      await platform.call('PUT', path('old.type'), TYPE);
      return {
        change: async () => {
          await bodyOf(204, platform.delete(path('old.type')));
          await platform.call('PUT', path('new.type'), TYPE);
        },
        check: async () => expect(await stack.sql('SELECT name FROM event_types')).toEqual([]),
      };
    },
  };
}

/** Call it while nothing sends. `FUZZ_SEED` changes the order of the changes, and which process makes each. */
export async function prepareChanges(stack: Stack) {
  const cases: Required<Case>[] = [];
  const customers: Customer[] = [];
  for (const [name, prepare] of Object.entries(kinds(stack))) {
    const customer = await stack.customer();
    await customer.account.report();
    const arrives = () => customer.hook.holds(1, 'status=succeeded');
    const own = `/v1/platform/accounts/${customer.account.id}`;
    const { change, check = arrives, reports = [] } = await prepare(customer, own);
    const named = (work: () => Promise<unknown>) => () =>
      work().catch((cause: unknown) =>
        Promise.reject(new Error(`When ${name}: ${String(cause)}`, { cause })),
      );
    cases.push({ change: named(change), check: named(check), reports });
    customers.push(customer);
  }
  let state = Number(process.env.FUZZ_SEED ?? 1) + 1;
  const pick = (count: number) => (state = (state * 48_271) % 2_147_483_647) % count;

  return {
    async make(processes = [stack.service]) {
      for (const left = [...cases]; left.length > 0;) {
        stack.service = processes[pick(processes.length)]!;
        await left.splice(pick(left.length), 1)[0]!.change();
      }
    },
    async reportAgain() {
      for (const report of cases.flatMap(({ reports }) => reports))
        await stack.platform.post('/v1/platform/runs', report);
    },
    sent: () => customers.flatMap(({ hook }) => hook.server.requests),
    async check() {
      for (const { check } of cases) await check();
      expect(await dumpOf(stack.env.DATABASE_URL!)).not.toContain(HUSH);
      expect(
        this.sent()
          .map(({ body }) => String(body))
          .join(),
      ).not.toContain(HUSH);
    },
  };
}

/** A process with a namespace that does not exist takes every change, and sends nothing. */
export const SENDS_NOTHING = { TEMPORAL_NAMESPACE: randomUUID() };

/** Stops all processes, and saves their logs as `docker compose logs` would. */
export async function stopAndSaveLog(stack: Stack): Promise<string> {
  await Promise.all(stack.services.map((service) => service.stop('SIGTERM')));
  const log = stack.services.map(({ output }, n) => output.replace(/^(?=.)/gm, `webhooks-${n}  | `)).join('');
  await writeFile(join(stack.folder, 'olesa.log'), log);
  return log;
}
