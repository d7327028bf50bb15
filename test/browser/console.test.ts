import { createHash } from 'node:crypto';
import { afterEach, beforeEach, expect, test } from '@jest/globals';
import type { Page } from 'playwright-core';
import { en } from '../../portal/src/console/texts/en.js';
import { ru } from '../../portal/src/console/texts/ru.js';
import { bodyOf } from '../support/api.js';
import { answering, Stack } from '../support/stack.js';
import { eventually } from '../support/wait.js';
import { useBrowser } from './browser.js';
import { LOOKS } from './page-rig.js';

const openTab = useBrowser();
// The console shows the whole service, so each test needs its own.
let stack: Stack;
beforeEach(() => (stack = new Stack()).start({ OLESA_RETRY_MAX_ATTEMPTS: '1' }));
afterEach(() => stack.stop());

async function open([name, shared, look]: (typeof LOOKS)[number], role: 'operatorToken' | 'platformToken') {
  const t = name.startsWith('ru') ? ru : en;
  const tab = await openTab(`console-${name}`, look);
  await tab.page.goto(`${stack.service.url}/console`);
  await tab.page.getByLabel(t.signIn.token).fill(`Bearer ${stack[role]} `);
  await tab.press(t.signIn.submit);
  async function search(pasted: string): Promise<void> {
    await tab.page.getByLabel(t.search.label).fill(pasted);
    await tab.page.keyboard.press('Enter');
  }
  return { tab, page: tab.page, t, shared, search };
}

/** Opens the console as an operator in every look, and returns a function that runs a step in all of the tabs. */
async function openEachLook() {
  const views = await Promise.all(LOOKS.map((look) => open(look, 'operatorToken')));
  return (step: (view: (typeof views)[number]) => unknown) => Promise.all(views.map(step));
}

test("an operator sees a healthy service, a customer's outage and our own, and can change nothing", async () => {
  const inEachLook = await openEachLook();
  const replies: Promise<string>[] = [];
  await inEachLook(({ page }) => page.on('response', (reply) => replies.push(reply.text().catch(() => ''))));
  const [account, server] = [await stack.account('acme'), await stack.endpoint()];
  const hook = await account.connect(
    { ...server, url: `${server.url}/hush?token=hush` },
    { description: 'hush' },
  );
  await account.report({ output: 'hush' });
  await inEachLook(async ({ tab, t }) => {
    await tab.sees(t.lastHour({ accepted: 1, succeeded: 1, failed: 0 }));
    await tab.sees(t.verdicts.well);
    await tab.audit('1-healthy');
  });

  server.respond = answering(404);
  const { run_id, event_id } = await account.report();
  await account.report();
  await (await stack.customer(answering(500))).account.report();
  const markup = '<img src=x onerror=alert(1)>';
  await stack.platform.post('/v1/platform/holds', { reason: markup, host: 'elsewhere.test' });
  await inEachLook(async ({ tab, page, t, shared: { hints }, search }) => {
    for (const text of [t.verdicts.theirs(2), hints.path_not_found[1], markup]) await tab.sees(text);
    expect(
      await page.locator('section', { hasText: t.failing.title }).getByRole('link').first().innerText(),
    ).toBe('acme');
    expect(await page.getByRole('button', { name: t.hold.action }).count()).toBe(0);
    await tab.audit('2-theirs');

    await search(`${server.url}/hush?token=hush`);
    await page.waitForURL(`**/console?host=${server.name}`);
    await search(' "acme" ');
    await tab.sees(run_id);
    await tab.audit('3-account');
    await search(`run_id: ${run_id.toUpperCase()}`);
    await page.waitForURL(`**/console?event=${event_id}`);
    await page.reload();
    await tab.sees(t.fates.failed(server.name));
    expect(await page.getByRole('link', { name: t.runs.workflow }).getAttribute('href')).toContain(hook.id);
    await tab.audit('4-run');
    await search(stack.operatorToken);
    await tab.sees(t.search.nothing);
    await page.getByRole('link', { name: t.title }).click();
  });

  stack.dns.goDown('refused');
  await account.report();
  await inEachLook(async ({ tab, page, t }) => {
    await tab.sees(t.verdicts.resolver);
    await tab.audit('5-ours');
    expect((await Promise.all(replies)).join()).not.toContain('hush');
    expect(
      await page.evaluate('JSON.stringify([localStorage, location.href, document.cookie])'),
    ).not.toContain(stack.operatorToken);
    expect(tab.complaints).toEqual([]);
  });

  const { port } = new URL(stack.service.url);
  await stack.service.stop();
  await inEachLook(async ({ tab, page, t }) => {
    await tab.sees(t.lost);
    expect(await page.getByText(t.backlog.due).count()).toBe(0);
    await tab.audit('6-lost');
  });
  await stack.serve('all', { PORT: port });
  await inEachLook(({ tab, t }) => tab.sees(t.backlog.due));
}, 240_000);

test('the platform holds, lifts and recovers, each after seeing what it would touch, under the name that was given', async () => {
  const { tab, t } = await open(LOOKS[0], 'platformToken');
  const { account, hook } = await stack.customer(answering(500));
  await account.report();
  await hook.entry({ status: 'failed' });
  hook.server.respond = answering(204);

  await tab.press(t.hold.action);
  await tab.page.getByLabel(t.hold.reason).fill('Its owner complained');
  expect(await tab.page.getByRole('dialog').getByRole('button', { name: t.hold.action }).isDisabled()).toBe(
    true,
  );
  await tab.page.getByLabel(t.hold.scope).selectOption('host');
  await tab.page.getByLabel(t.hold.name).fill(hook.server.url);
  await tab.sees(t.hold.touches('1'));
  const name = tab.page.getByLabel(t.actorName.label);
  for (const blank of ['', '  ']) {
    await name.fill(blank);
    await tab.press(t.hold.action);
    expect(await tab.page.locator('dialog input:invalid').count()).toBe(1);
  }
  await name.fill(' Анна\t100% ');
  await tab.audit('7-hold');
  await tab.press(t.hold.action);
  await tab.page.getByRole('dialog').waitFor({ state: 'detached' });

  await tab.press(t.recover.action);
  await tab.sees(t.recover.would('1', '1'));
  expect(await hook.journal()).toHaveLength(1);
  await tab.press(t.recover.action);
  await tab.sees(t.recover.done('1', '1'));
  await tab.press(LOOKS[0][1].close);
  await hook.entry({ waiting_for: 'hold' });

  await tab.page.reload();
  await tab.press(t.lift.action);
  await tab.sees(t.lift.wouldGo('1'));
  expect(await name.inputValue()).toContain('Анна');
  await name.fill('Анна Ли');
  await tab.press(t.lift.action);
  await hook.entry({ status: 'succeeded' });
  await tab.sees(t.hold.none);
  const { data } = await bodyOf(200, stack.platform.get('/v1/platform/audit-log?limit=3'));
  expect(data.map(({ action, actor }: any) => [action, actor.name])).toEqual([
    ['hold.lifted', 'Анна Ли'],
    ['receiver.recovered', 'Анна 100%'],
    ['hold.placed', 'Анна 100%'],
  ]);

  await tab.press(LOOKS[0][1].signOut);
  await tab.page.getByLabel(t.signIn.token).fill(stack.platformToken);
  await tab.press(t.signIn.submit);
  await tab.press(t.hold.action);
  expect(await name.inputValue()).toBe('');
  expect(tab.complaints).toEqual([]);
}, 120_000);

const auditRows = (page: Page) => page.locator('.items li', { has: page.locator('time') });
const showsRows = (page: Page, count: number) =>
  eventually(async () => expect(await auditRows(page).count()).toBe(count));

test("the audit log shows who did what, by page and by action, and an account's view shows its own", async () => {
  const inEachLook = await openEachLook();
  const markup = '<img src=x onerror=alert(1)>';
  const tokenId = createHash('sha256').update(stack.platformToken).digest('hex').slice(0, 8);
  const hold = (target: object) =>
    bodyOf(
      201,
      stack.platform.call(
        'POST',
        '/v1/platform/holds',
        { reason: markup, ...target },
        { 'X-Olesa-Actor-Name': encodeURIComponent(markup + 'Я'.repeat(70)) },
      ),
    );
  const account = await stack.account('acme');
  const hook = await account.connect(await stack.endpoint());
  await bodyOf(200, account.api.call('PATCH', hook.path, { description: 'Ours' }));
  await hold({ account_id: 'acme' });
  for (let n = 0; n < 20; n++) await hold({ host: `h${n}.test` });

  await inEachLook(async ({ tab, page, t, shared }) => {
    await page.getByRole('link', { name: t.audit.title }).click();
    await showsRows(page, 20);
    for (const text of [
      t.audit.actions['hold.placed'],
      'h19.test',
      t.audit.reason(markup),
      `${markup}Я`,
      tokenId,
    ])
      expect(await auditRows(page).first().innerText()).toContain(text);
    await tab.press(shared.audit.more);
    await showsRows(page, 24);
  });

  await hold({ all: true });
  await inEachLook(async ({ tab, page, t, shared }) => {
    const [rows, { actions }] = [auditRows(page), t.audit];
    await showsRows(page, 25);
    expect(await rows.first().innerText()).toContain(t.hold.scopes.all);
    expect(await rows.last().innerText()).toContain(actions['api_key.created']);
    expect(await page.getByRole('button', { name: shared.audit.more }).count()).toBe(0);
    await tab.audit('8-audit-log');

    await page.getByLabel(t.audit.action).selectOption('receiver.updated');
    await page.waitForURL('**/console?audit=receiver.updated');
    await page.reload();
    await showsRows(page, 1);
    expect(await rows.innerText()).toContain(
      `${actions['receiver.updated']}: ${shared.audit.fields.description}`,
    );
    await tab.audit('9-audit-filter');
    await rows.getByRole('link').click();
    await page.waitForURL('**/console?account=acme');
    await showsRows(page, 4);
    await tab.audit('10-account-audit');
    expect(await page.locator('main img').count()).toBe(0);
    expect(tab.complaints).toEqual([]);
  });
}, 120_000);
