import { createHash, randomUUID } from 'node:crypto';
import { describe, expect, test } from '@jest/globals';
import type { Backup } from '../../src/db/audit/restore-store.js';
import { callsFor } from '../../src/restore/calls.js';
import { checkLog } from '../../src/restore/check-log.js';
import { planRestore } from '../../src/restore/plan.js';
import { emptyLog, readLog } from '../../src/restore/read-log.js';

const [OURS, OTHER, KEY, HOOK, NEW] = [randomUUID(), randomUUID(), randomUUID(), randomUUID(), randomUUID()];
const at = (second: number) => new Date(Date.UTC(2026, 8, 22, 9, 0, second)).toISOString();
const idOf = (n: number) => `00000000-0000-4000-8000-${String(n).padStart(12, '0')}`;

const line = (second: number, fields: object) =>
  JSON.stringify({ level: 'info', time: at(second), pid: 1, hostname: 'h', ...fields });
const change = (n: number, fields: object = {}): any => ({
  at: at(n),
  id: KEY,
  actor: { type: 'platform', id: null },
  entry: idOf(n),
  action: 'api_key.revoked',
  fields: [],
  account_id: 'a',
  ...fields,
});
/** Entry `n` is logged at second `n`, and by default has the number `n` of generation 5. */
const entry = (n: number, fields: object = {}) =>
  line(n, { ...change(n), number: n, generation: 5, installation: OURS, ...fields, msg: 'trail' });
const position = (second: number, number: number, fields: object = {}) =>
  line(second, { installation: OURS, generation: 5, number, ...fields, msg: 'trail position' });
const old = (second: number, fields: object = {}) =>
  line(second, { action: 'api_key.revoked', account_id: 'a', id: KEY, ...fields, msg: 'trail' });

const BACKUP: Backup = {
  installation: OURS,
  position: { generation: 5, number: 2 },
  isRestored: false,
  isHeld: false,
  derivedInstallations: new Set(),
  keys: new Set([KEY]),
  receivers: new Map([[HOOK, 'a']]),
};

async function check(lines: string[], backup: Partial<Backup> = {}, since?: number) {
  const log = emptyLog();
  await readLog(log, 'f', lines);
  const checked = checkLog(log, { ...BACKUP, ...backup }, since && Date.parse(at(since)));
  return { ...checked, seconds: checked.entries.map((each) => new Date(each.at).getUTCSeconds()) };
}

describe('reading a log', () => {
  const stamp = '2026-09-22T09:00:00.123456789Z';
  test.each<[string, (text: string) => string]>([
    ['plain lines with CRLF', (text) => `${text}\r`],
    ['docker compose logs', (text) => `webhooks-1  | ${text}`],
    ['the same with colour and times', (text) => `\u001b[36mwebhooks-1  | \u001b[0m${stamp} ${text}`],
    ['kubectl logs --prefix', (text) => `[pod/olesa-7d9/webhooks] ${text}`],
    ['the same with times', (text) => `[pod/olesa-7d9/webhooks] ${stamp} ${text}`],
    ["a node's file", (text) => `${stamp} stdout F ${text}`],
    ['journalctl', (text) => `Sep 22 09:00:00 host node[12]: ${text}`],
    ['journalctl -o short-iso', (text) => `2026-09-22T09:00:00+00:00 host node[12]: ${text}`],
    ['journalctl -o short-full', (text) => `Tue 2026-09-22 09:00:00 UTC host node[12]: ${text}`],
    ['journalctl -o json', (text) => JSON.stringify({ _PID: '1', MESSAGE: text })],
    ['the same as bytes', (text) => JSON.stringify({ MESSAGE: [...Buffer.from(`${text}\r`)] })],
    ["Docker's json-file", (text) => JSON.stringify({ log: `${text}\n`, stream: 'stdout', time: stamp })],
  ])('takes %s', async (_, wrap) => {
    const lines = [entry(4), 'LOG:  checkpoint {', entry(3), '{"msg":"x"}', '', entry(4), position(5, 4)];
    expect(await check(lines.map(wrap))).toMatchObject({ seconds: [3, 4], problems: [] });
    expect((await check([...lines, entry(6).slice(0, 120)].map(wrap))).problems).toEqual([
      'These lines are cut or cannot be read: f:8.',
    ]);
  });

  test('does not apply a line that another program quotes', async () => {
    const { seconds, problems } = await check([position(2, 2), `postgres-1 | ERROR: bad input ${entry(3)}`]);
    expect([seconds, problems.length]).toEqual([[], 1]);
  });

  test('notices a last line that is cut anywhere after its time begins', async () => {
    const whole = entry(4);
    for (let length = whole.indexOf('2026'); length < whole.length; length++)
      expect([length, (await check([entry(3), whole.slice(0, length)])).problems.length]).toEqual([
        length,
        1,
      ]);
  });
});

describe('checking a log', () => {
  const next = { generation: 8, follows: { generation: 5, number: 3 } };
  const restored = [position(9, 0, next), entry(10, { generation: 8, number: 1 })];

  test.each<[string, string[], number[]]>([
    ['nothing has changed', [position(9, 2)], []],
    ['it begins with the next entry', [entry(3)], [3]],
    ['it has earlier entries and generations', [entry(1), entry(7, { generation: 4 }), entry(3)], [3]],
    ["it has another's lines too", [entry(9, { installation: OTHER }), entry(3)], [3]],
    ['a restore came between', [...restored, entry(3)], [3, 10]],
    [
      'an entry has two numbers',
      [entry(3), position(9, 0, next), entry(3, { generation: 8, number: 1 })],
      [3],
    ],
    ['a number has two entries', [entry(3), entry(4), entry(6, { number: 3 })], [3, 4, 6]],
    ['a cut line has a whole copy', [entry(3), entry(3).slice(0, -9)], [3]],
    ['its first line is cut', [entry(1).slice(90), entry(2), position(3, 2)], []],
    ['an unknown entry is older than the backup', [entry(2, { action: 'a.b' })], []],
  ])('passes when %s', async (_, lines, seconds) => {
    expect(await check(lines)).toMatchObject({ seconds, problems: [] });
  });

  test.each<[string, string[], string]>([
    ['is empty', [], 'has no "trail"'],
    ['has only other lines', [line(1, { msg: 'listening' })], 'has no "trail"'],
    ["is another's", [entry(3, { installation: OTHER })], "another installation's"],
    ['ends before the backup', [entry(1)], 'does not cover'],
    ['begins after the backup', [entry(5)], 'missing: 3 to 4.'],
    ['lacks a line', [entry(3), entry(5)], 'missing: 4.'],
    ['lacks the lines before a position', [entry(3), position(9, 4)], 'missing: 4.'],
    ['has a position in place of an entry', [position(9, 3)], 'missing: 3.'],
    ['lacks the end of a generation', [entry(2), ...restored], 'generation 5 are missing: 3.'],
    ['lacks the start of a generation', [entry(3), position(9, 1, next)], 'generation 8 are missing: 1.'],
    ['does not say what a generation follows', [entry(3), restored[1]!], 'what came before generation 8'],
    [
      'lacks a whole generation',
      [entry(3), position(9, 0, { generation: 9, follows: { generation: 8, number: 2 } })],
      'generation 8 are missing: 1 to 2.',
    ],
    ['has an unknown action', [entry(3, { action: 'run.hidden' })], 'does not understand'],
    ['has an id that a shell would read', [entry(3, { account_id: "a'b" })], 'does not understand'],
  ])('fails when it %s', async (_, lines, why) => {
    expect((await check(lines)).problems.join()).toContain(why);
  });

  test('fails when a process has started on a restore that had not finished', async () => {
    const started = { position: { generation: 8, number: 1 }, isHeld: true };
    const lines = [entry(3), ...restored];
    expect((await check(lines, started)).problems.join()).toContain('Restore the backup again');
    expect((await check(lines, { ...started, follows: next.follows })).problems).toEqual([]);
  });

  describe('for a backup of an earlier release', () => {
    const migrated = { position: { generation: 99, number: 0 } };
    const start = line(1, { msg: 'listening' });
    const upgraded = [position(20, 0), entry(21, { number: 1 })];

    test('needs its time', async () => {
      for (const backup of [migrated, { position: undefined }])
        expect(await check([start, ...upgraded], backup)).toMatchObject({ needsSince: true, entries: [] });
      expect(await check(upgraded, { position: { generation: 5, number: 0 } })).toMatchObject({
        seconds: [21],
      });
    });

    test('takes the lines of 0.3.0 since then, each once, and then the numbered ones', async () => {
      const moved = old(12, { action: 'receiver.moved', id: HOOK });
      const checked = await check([...upgraded, moved, old(11), old(11), old(9), start], migrated, 10);
      expect(checked).toMatchObject({
        seconds: [11, 12, 21],
        problems: [],
        last: { generation: 5, number: 1 },
      });
      expect(checked.entries[1]).toMatchObject({ action: 'receiver.updated', receiver_id: HOOK });
    });

    test.each<[string[], string]>([
      [[], 'has no "trail"'],
      [[old(11)], 'after --since'],
      [[start, position(20, 0), entry(22, { number: 2 })], 'missing: 1.'],
      [[start, old(11).slice(0, -20), ...upgraded], 'cut or cannot be read'],
      [[start, position(20, 0, { installation: OTHER })], "another installation's"],
    ])('fails on bad log %#', async (lines, why) => {
      expect((await check(lines, migrated, 10)).problems.join()).toContain(why);
    });

    test('finds the id that the upgrade gave to the installation', async () => {
      const derived = createHash('md5')
        .update(NEW)
        .digest('hex')
        .replace(/(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
      const lines = [start, position(20, 0, { installation: derived })];
      const cases: [string[], Partial<Backup>][] = [
        [lines, { derivedInstallations: new Set([derived]) }],
        [[...lines, entry(21, { number: 1, installation: derived })], {}],
        [[...lines, old(11, { action: 'api_key.created', id: NEW })], { keys: new Set() }],
        [lines, { keys: new Set(), receivers: new Map() }],
      ];
      for (const [log, backup] of cases)
        expect(await check(log, { ...migrated, ...backup }, 10)).toMatchObject({
          installation: derived,
          problems: [],
        });
    });
  });
});

describe('planning', () => {
  const plan = (...changes: object[]) =>
    planRestore(
      changes.map((fields, n) => change(n, fields)),
      BACKUP,
      new Date(at(30)),
    );
  const hook = (verb: string, fields: object = {}) => ({
    action: `receiver.${verb}`,
    id: HOOK,
    receiver_id: HOOK,
    ...fields,
  });
  const made = { id: NEW, receiver_id: NEW };
  const erasure = { action: 'account.erased', id: null };
  const hold = (verb: string) => ({ action: `hold.${verb}`, id: NEW });
  const type = (verb: string) => ({ action: `event_type.${verb}`, id: 'a.b', account_id: null });

  test.each<[string, object[], string[]]>([
    ['a pause with an end', [hook('paused', { until: at(40) })], [`receiver.paused${at(40)}`]],
    ['a pause that has ended', [hook('paused', { until: at(20) })], ['receiver.resumed']],
    ['a pause and a resume', [hook('paused'), hook('resumed')], ['receiver.resumed']],
    ['a change and a resume', [hook('updated'), hook('resumed')], ['receiver.paused']],
    [
      'a rotation in a pause',
      [hook('secret_rotated'), hook('paused', { until: at(40) })],
      ['receiver.paused'],
    ],
    ['an import that overwrites', [hook('imported')], ['receiver.paused']],
    ['an import that adds', [hook('imported', made)], []],
    ['a change before disabling', [hook('updated'), hook('disabled')], ['receiver.disabled']],
    ['a key that the backup lacks', [{ id: NEW }], []],
    ['a type that is declared again', [type('deleted'), type('declared')], []],
    ['a type that is deleted', [type('declared'), type('deleted')], ['event_type.deleted']],
    [
      'an erased account',
      [{}, hook('updated'), { action: 'run.erased' }, erasure, hook('imported'), erasure],
      ['run.erased', 'account.erased'],
    ],
  ])('%s', (_, changes, steps) => {
    expect(plan(...changes).steps.map(({ action, until = '' }) => action + until)).toEqual(steps);
  });

  test('only what still stands is left for a person', () => {
    const key = { action: 'api_key.created', id: NEW };
    expect(plan(key, hook('created', made)).left).toMatchObject({
      keys: [{ id: NEW }],
      receivers: [{ id: NEW }],
    });
    const { left } = plan(key, { id: NEW }, hook('created', made), hook('disabled', made));
    expect(Object.values(left).flat()).toEqual([]);
  });

  test('an erasure takes the holds and entries before it, and not those after', () => {
    expect(plan(hold('placed'), erasure)).toMatchObject({ holdsToPlace: [], entries: [erasure] });
    expect(plan(hold('placed'), hold('lifted'))).toMatchObject({ holdsToPlace: [], holdsToLift: [NEW] });
    const reused = plan(erasure, hold('placed'), hook('imported'));
    expect(reused).toMatchObject({
      holdsToPlace: [{ id: NEW }],
      left: { receivers: [{ id: HOOK }], changed: [], reused: [{ accountId: 'a' }] },
    });
    expect(callsFor(reused, '0.3.0')).toMatchObject({
      holdsToPlace: [],
      commands: [expect.stringContaining('DELETE'), expect.stringContaining('/v1/platform/holds')],
    });
  });

  test('0.2.0 cannot end links or erase a run, unless their account is erased', () => {
    const endings = [{ action: 'links.ended', id: null }, { action: 'run.erased' }, type('deleted')];
    expect(callsFor(plan(...endings), '0.2.0')).toMatchObject({
      commands: [],
      impossible: endings.slice(0, 2).map(({ action }) => ({ action })),
    });
    expect(callsFor(plan(...endings, erasure), '0.2.0').impossible).toEqual([]);
    expect(callsFor(plan(...endings), '0.3.0').commands).toHaveLength(3);
  });
});
