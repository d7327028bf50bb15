/** What the dialogs say when a request fails, or when someone else changes the receiver meanwhile. */
import { describe, expect, test } from '@jest/globals';
import type { Page, Route } from 'playwright-core';
import { en as consoleEn } from '../../portal/src/console/texts/en.js';
import { ru as consoleRu } from '../../portal/src/console/texts/ru.js';
import { en } from '../../portal/src/i18n/en.js';
import { invalid, Problem } from '../../src/domain/problem.js';
import { bodyOf } from '../support/api.js';
import { eventually } from '../support/wait.js';
import { LOOKS, usePage } from './page-rig.js';

const { stack, linkFor, newTab, visit } = usePage();

const refuse = (route: Route, problem: Problem) =>
  route.fulfill({
    status: problem.status,
    contentType: 'application/problem+json',
    body: JSON.stringify(problem),
  });
const OUTAGE = new Problem('database_unavailable', 'Try again.');

/** Keeps the page's changes from the service. The result waits for the next one, which the test then answers. */
async function interceptChanges(page: Page): Promise<() => Promise<Route>> {
  const held: Route[] = [];
  await page.route('**/v1/**', (route, request) =>
    request.method() === 'GET' ? route.fallback() : void held.push(route),
  );
  return async () => {
    await eventually(() => expect(held).not.toHaveLength(0));
    return held.shift()!;
  };
}

const field = (page: Page, label: string) => page.getByLabel(label, { exact: true });
const box = (page: Page, type: string) => page.locator('.check', { hasText: type }).getByRole('checkbox');
const closed = (page: Page) => page.getByRole('dialog').waitFor({ state: 'detached' });
const declare = (name: string, more = {}) =>
  bodyOf(
    200,
    stack.platform.call('PUT', `/v1/platform/event-types/${name}`, {
      description: { ru: 'Тип' },
      example: {},
      ...more,
    }),
  );

describe.each(LOOKS)('%s', (name, t, look) => {
  async function open() {
    const customer = await stack.customer();
    const { account, hook } = customer;
    const tab = await visit(customer, name, look);
    const change = (fields: object) => bodyOf(200, account.api.call('PATCH', hook.path, fields));
    return {
      account,
      hook,
      tab,
      page: tab.page,
      change,
      stored: () => bodyOf(200, account.api.get(hook.path)),
    };
  }

  test('a dialog outlasts failed refreshes and the disabling of its receiver', async () => {
    const { hook, tab, page } = await open();
    await tab.press(t.form.edit);
    await field(page, t.form.description).fill('Typed');
    await page.route('**/v1/**', (route) => refuse(route, OUTAGE));
    await tab.sees(t.health.outOfDate);
    await page.unrouteAll();
    await hook.disable();
    await tab.sees(t.health.states.disabled);
    await tab.press(t.form.save);
    await tab.sees(t.errors.receiver_disabled);
    expect(await field(page, t.form.description).inputValue()).toBe('Typed');
  });

  test('a failure is shown after its dialog has closed, but not to another account', async () => {
    const { tab, page } = await open();
    const nextChange = await interceptChanges(page);
    async function pauseAndClose(): Promise<Route> {
      await tab.press(t.pause.action);
      await tab.press(t.pause.action);
      await tab.press(t.close);
      return nextChange();
    }
    const [first, second, third] = [await pauseAndClose(), await pauseAndClose(), await pauseAndClose()];
    await refuse(first, OUTAGE);
    for (const text of [t.lateFailure.which(t.pause.title), t.errors.database_unavailable])
      await tab.sees(text);
    await second.abort();
    await tab.press(t.close);
    await tab.sees(t.lateFailure.unanswered);

    await page.evaluate(`location.hash = '${new URL(await linkFor(await stack.account())).hash}'`);
    await tab.sees(t.list.emptyTitle);
    // The page reads its data again after each change, so that request shows that the failure was handled.
    await Promise.all([page.waitForResponse('**/event-types'), refuse(third, OUTAGE)]);
    expect(await page.getByRole('dialog').count()).toBe(0);
  });

  test('the console names a refused field, and shows a failure after its dialog has closed', async () => {
    const [words, tab] = [t === en ? consoleEn : consoleRu, await newTab(name, look)];
    const { page } = tab;
    await page.goto(`${stack.service.url}/console`);
    await page.getByLabel(words.signIn.token).fill(`export TOKEN="${stack.platformToken}"`);
    await tab.press(words.signIn.submit);
    await tab.press(words.hold.action);
    await field(page, words.hold.name).fill('nobody');
    await field(page, words.hold.reason).fill('x'.repeat(5_000));
    await field(page, words.actorName.label).fill('Ann');
    await tab.press(words.hold.action);
    await tab.sees(`${t.refusedField('reason')} Give`);

    const nextChange = await interceptChanges(page);
    await tab.press(words.hold.action);
    await tab.press(t.close);
    await refuse(await nextChange(), OUTAGE);
    for (const text of [t.lateFailure.which(words.hold.action), t.errors.database_unavailable])
      await tab.sees(text);
    await tab.audit('40-late-failure');
  });

  test('an error goes when another change is made, and the audit log follows in whole phrases', async () => {
    const { account, hook, tab, page, change } = await open();
    await page.getByText(t.audit.title).click();
    await page.route('**/test', (route) => refuse(route, OUTAGE));
    await tab.press(t.test.action);
    await tab.sees(t.errors.database_unavailable);
    await tab.press(t.pause.action);
    await tab.press(t.pause.action);
    await tab.sees(t.health.pausedText);
    expect(await page.getByText(t.errors.database_unavailable).count()).toBe(0);

    await bodyOf(200, account.api.post(`${hook.path}/pause`, { until: new Date(Date.now() + 3_600_000) }));
    await bodyOf(200, account.api.post(`${hook.path}/rotate-secret`));
    await change({ description: 'New' });
    const { actions, fields, pausedWithEnd } = t.audit;
    await eventually(async () =>
      expect((await page.locator('li.spread > :first-child').allInnerTexts()).slice(0, 4)).toEqual([
        `${actions['receiver.updated']}: ${fields.description}`,
        actions['receiver.secret_rotated'],
        pausedWithEnd,
        actions['receiver.paused'],
      ]),
    );
  });

  test("a refusal is shown once, in the service's words, and the focus goes only to a field that is refused now", async () => {
    const type = `retired.${name.slice(0, 2)}`;
    await declare(type);
    const { tab, page } = await open();
    const alerts = () => page.getByRole('dialog').getByRole('alert').allInnerTexts();
    await tab.press(t.form.edit);
    await box(page, type).check();
    await declare(type, { deprecated: true });
    await tab.press(t.form.save);
    const refusal = page.locator('.types').getByText(`${type} is deprecated`);
    await eventually(async () => expect((await refusal.boundingBox())!.y).toBeGreaterThan(0));
    expect(await alerts()).toHaveLength(1);

    const nextChange = await interceptChanges(page);
    await tab.press(t.form.save);
    const faults = ['description', 'kinds', 'ordered', 'novel'].map((each) => ({
      field: each,
      message: `Not ${each}.`,
    }));
    await refuse(await nextChange(), invalid(...faults));
    await field(page, t.form.description).and(page.locator(':focus')).waitFor();
    expect(await alerts()).toEqual([
      expect.stringContaining('Not description.'),
      expect.stringContaining('Not kinds.'),
      `${t.refusedField(t.audit.fields.ordered)} Not ordered.\n\n${t.refusedField('novel')} Not novel.`,
    ]);

    await field(page, t.form.description).fill('Corrected');
    await field(page, t.form.url).press('Enter');
    await refuse(await nextChange(), new Problem('body_too_large', 'Send less.'));
    await tab.sees(t.refused('Send less.'));
    expect(await field(page, t.form.url).and(page.locator(':focus')).count()).toBe(1);
  });

  test("an edit merges a colleague's types, and asks before it replaces their other values", async () => {
    await declare('order.paid');
    const { tab, page, change, stored } = await open();
    await tab.press(t.form.edit);
    await box(page, 'agent.run.no_signal').uncheck();
    await field(page, t.form.kinds).fill('mine');
    await change({
      event_types: ['agent.run.failed', 'agent.run.no_signal', 'order.paid'],
      kinds: ['theirs'],
    });
    await tab.press(t.form.save);
    await tab.sees(t.form.clash(t.audit.fields.kinds));
    expect((await stored()).kinds).toEqual(['theirs']);
    await box(page, 'order.paid').and(page.locator(':checked')).waitFor();
    await tab.press(t.form.save);
    await closed(page);
    expect(await stored()).toMatchObject({
      event_types: ['agent.run.failed', 'order.paid'],
      kinds: ['mine'],
    });
  });

  test('a test event has the type that the picker shows', async () => {
    await declare('order.paid');
    const { hook, tab, page, change } = await open();
    await change({ event_types: ['order.paid'] });
    await page.getByLabel(t.test.type).selectOption('order.paid');
    await change({ event_types: ['agent.run.failed'] });
    await page.getByLabel(t.test.type).waitFor({ state: 'detached' });
    await tab.press(t.test.action);
    await hook.entry({ event_type: 'webhook.test' });
  });

  test('the Rotate dialog names only secrets that sign', async () => {
    const { account, hook, tab, page, stored } = await open();
    const hints = () => page.getByRole('dialog').locator('code').allInnerTexts();
    await tab.press(t.rotate.action);
    await bodyOf(200, account.api.post(`${hook.path}/rotate-secret`, { grace_seconds: 3_600 }));
    await tab.sees(t.rotate.overtaken);
    const { secret_hint, previous_secret_hint } = await stored();
    expect(await hints()).toEqual([`${previous_secret_hint}…`, `${secret_hint}…`]);
    await page.getByRole('radio').first().check();

    await stack.sql('UPDATE receivers SET grace_ends_at = now() WHERE id = $1', [hook.id]);
    await tab.sees(t.rotate.graceEnded);
    expect(await hints()).toEqual([`${secret_hint}…`]);
    await tab.press(t.rotate.action);
    await tab.secret();
    expect((await stored()).previous_secret_hint).toBeNull();
  });

  test('each doubtful URL is saved only at its second submit', async () => {
    const { hook, tab, page, stored } = await open();
    await tab.press(t.form.edit);
    for (const [ending, doubt] of [
      ['/{id}', 'placeholder'],
      ['.', 'punctuation'],
    ] as const) {
      await field(page, t.form.url).fill(hook.server.url + ending);
      await page.keyboard.press('Enter');
      for (const text of [t.form.confirmUrl, t.form.doubts[doubt]]) await tab.sees(text);
      expect((await stored()).url).toBe(hook.server.url);
    }
    await page.keyboard.press('Enter');
    await closed(page);
    expect((await stored()).url).toBe(`${hook.server.url}.`);
  });
});
