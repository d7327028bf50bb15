import { expect, test } from '@jest/globals';
import { en } from '../../portal/src/i18n/en.js';
import { ru } from '../../portal/src/i18n/ru.js';
import { bodyOf } from '../support/api.js';
import { answering } from '../support/stack.js';
import { isSignedWith } from '../support/verify.js';
import { LOOKS, usePage } from './page-rig.js';

const { stack, linkFor, newTab, forgetThrottles } = usePage();

test.each(LOOKS)(
  '%s: from adding a receiver, through a failure and its recovery, to disabling it',
  async (name, t, look) => {
    const [account, server, tab] = [await stack.account(), await stack.endpoint(), await newTab(name, look)];
    const { page } = tab;
    const rows = page.locator('tbody tr');
    const secretOnScreen = () =>
      page
        .getByRole('dialog')
        .getByText(/^whsec_.{44}$/)
        .innerText();
    await page.goto(await linkFor(account));
    await tab.sees(t.list.notRetroactive);
    expect(page.url()).not.toContain('token');
    await tab.audit('01-empty');

    await tab.press(t.list.add);
    await page.keyboard.type('hooks.example.test/a');
    await page.keyboard.press('Enter');
    await tab.sees(t.urlProblems.missing_scheme);
    tab.expectRefusals(422);
    await tab.audit('02-bad-url');
    const markup = '<img src=x onerror=alert(1)>';
    await page.getByLabel(t.form.url).fill(server.url);
    await page.getByLabel(t.form.auto_recover).uncheck();
    await page.getByText(t.form.more).click();
    await page.getByLabel(t.form.description).fill(markup);
    await tab.press(t.list.add);

    const secret = await secretOnScreen();
    await page.keyboard.press('Escape');
    await tab.press(t.copy.idle);
    await tab.sees(t.copy.done);
    expect(await page.evaluate('navigator.clipboard.readText()')).toBe(secret);
    await tab.audit('03-secret');
    await tab.press(t.secret.done);
    await tab.sees(markup);
    await tab.sees(t.journal.empty);
    expect(await page.content()).not.toContain(secret);

    await tab.press(t.test.action);
    await tab.sees(t.test.succeeded);
    expect(await isSignedWith(secret, server.requests[0]!)).toBe(true);
    await tab.audit('04-test');

    server.respond = answering(502);
    await account.reportMany(2);
    await rows
      .filter({ hasText: t.journal.outOf(6, 6) })
      .nth(1)
      .waitFor();
    server.respond = answering(503, { 'Retry-After': '600' });
    await account.report({ status: 'failed' });
    await rows
      .filter({ hasText: t.journal.outOf(1, 6) })
      .filter({ hasText: '503' })
      .waitFor();
    await forgetThrottles();
    await tab.press(t.test.action);
    await tab.sees(t.test.failed);
    await forgetThrottles();
    await tab.sees(t.health.states.testFailed);
    await tab.audit('05-failing');

    await page.getByLabel(t.journal.status).selectOption('failed');
    await page.reload();
    await rows.first().waitFor();
    expect(await rows.count()).toBe(3);
    await rows.last().getByRole('link').press('Enter');
    await tab.sees(t.delivery.attempt(6));
    await tab.sees(t.hints.server_error[1]);
    await tab.audit('06-delivery');
    server.respond = answering(204);
    await tab.press(t.delivery.redeliver);
    await page.getByRole('dialog').getByText(t.delivery.accepted).waitFor();
    await page.keyboard.press('Escape');
    await page.getByRole('dialog').waitFor({ state: 'detached' });
    await tab.press(t.journal.clear);

    await tab.press(t.recover.action);
    await page.getByLabel(t.recover.period).selectOption('custom');
    await page.getByLabel(t.recover.since, { exact: true }).fill('2026-01-01T00:00');
    await tab.audit('07-recover');
    await tab.press(t.recover.action);
    await tab.sees(t.recover.done('1'));
    await tab.press(t.close);
    await rows.filter({ hasText: t.journal.statuses.succeeded }).nth(2).waitFor();

    await tab.press(t.form.edit);
    await page.getByLabel(t.form.description).fill('Production');
    await page.getByLabel('agent.run.no_signal').uncheck();
    await tab.press(t.form.save);
    await tab.sees('Production');
    await tab.press(t.rotate.action);
    await page.getByLabel(t.rotate.grace).selectOption('3600');
    await tab.audit('08-rotate');
    await tab.press(t.rotate.action);
    const rotated = await secretOnScreen();
    await tab.press(t.secret.done);
    expect(await account.report({ status: 'no_signal' })).toMatchObject({ deliveries: 0 });
    await account.reportMany(16);
    await page.getByRole('link', { name: t.journal.older }).click();
    await rows.nth(3).waitFor({ state: 'detached' });
    const secondPage = await rows.allInnerTexts();
    await account.report();
    await page.waitForResponse(/deliveries\?/);
    expect([secondPage.length, await rows.allInnerTexts()]).toEqual([3, secondPage]);
    await page.locator('a:focus').getByText(t.journal.older).waitFor();
    await page.getByText(t.verify.title).click();
    await tab.audit('09-second-page');
    const [guide] = await Promise.all([
      page.waitForEvent('popup'),
      page.getByRole('link', { name: t.verify.guide }).click(),
    ]);
    await guide.getByRole('heading', { name: t === en ? 'Receiving webhooks' : 'Приём вебхуков' }).waitFor();
    await guide.close();

    await page.getByRole('link', { name: t.title }).click();
    await tab.sees(new RegExp(`[1-9]\\d* ${t.chart.failed}`));
    await tab.audit('10-list');
    expect(await isSignedWith(rotated, server.requests.at(-1)!)).toBe(true);
    await page.getByRole('link', { name: server.url }).click();
    await tab.press(t.disable.action);
    await tab.sees(t.disable.text);
    await tab.audit('11-disable');
    await tab.press(t.disable.action);
    await page.getByRole('dialog').waitFor({ state: 'detached' });
    await page.locator('h1:focus').waitFor();
    await page.getByLabel(t.journal.status).selectOption('cancelled');
    await rows.filter({ hasText: 'agent.run.failed' }).waitFor();
    await tab.audit('12-disabled');
    expect(tab.complaints).toEqual([]);
  },
  180_000,
);

test.each(LOOKS)('%s: loading, an error, an expired link and a pasted key', async (name, t, look) => {
  const [{ account, hook }, tab] = [await stack.customer(), await newTab(name, look)];
  const { page } = tab;
  let cutOff!: () => void;
  const isCutOff = new Promise<void>((resolve) => (cutOff = resolve));
  await page.route('**/v1/**', (route) => isCutOff.then(() => route.abort()));
  await page.goto(await linkFor(account));
  await tab.sees(t.loading);
  await tab.audit('13-loading');
  cutOff();
  await tab.sees(t.errors.offline);
  await tab.audit('14-error');
  await page.unrouteAll();
  await tab.sees(hook.server.url);
  tab.expectRefusals('ERR_FAILED');

  await stack.sql('UPDATE portal_sessions SET expires_at = now() WHERE account_id = $1', [account.id]);
  await page.reload();
  await tab.sees(t.signIn.expiredTitle);
  await tab.audit('15-expired');
  await page.getByLabel(t.signIn.key).fill('ключ');
  await tab.press(t.signIn.submit);
  await tab.sees(t.signIn.unknownKey);
  await tab.audit('16-wrong-key');
  tab.expectRefusals(401);
  await page.getByLabel(t.signIn.key).fill(` Bearer ${account.key} `);
  await tab.press(t.signIn.submit);
  await tab.sees(hook.server.url);

  await tab.press(t === en ? 'Русский' : 'English');
  await page.reload();
  await tab.sees((t === en ? ru : en).lead);
  expect(tab.complaints).toEqual([]);
});

test('a secret outlasts Back and a reload, and an edit leaves alone what changed elsewhere', async () => {
  const [{ account, hook }, tab] = [await stack.customer(), await newTab()];
  const { page } = tab;
  await page.goto(await linkFor(account));
  await page.getByRole('link', { name: hook.server.url }).click();
  await tab.press(en.form.edit);
  const url = `${hook.server.url}/${'long'.repeat(400)}`;
  await bodyOf(200, account.api.call('PATCH', hook.path, { url }));
  await tab.sees(url);
  await page.getByLabel(en.form.description).fill('Mine');
  await tab.press(en.form.save);
  await page.getByRole('dialog').waitFor({ state: 'detached' });
  expect(await bodyOf(200, account.api.get(hook.path))).toMatchObject({ url, description: 'Mine' });
  expect((await page.getByRole('heading', { level: 1 }).boundingBox())!.height).toBeLessThan(120);
  await tab.audit('17-long-url');

  await tab.press(en.rotate.action);
  await tab.press(en.rotate.action);
  await tab.sees(en.secret.warning);
  await page.goBack();
  await tab.sees(en.lead);
  const asked = page.waitForEvent('dialog');
  await page.evaluate('setTimeout(() => location.reload())');
  await (await asked).dismiss();
  await tab.sees(/^whsec_.{44}$/);
  expect(tab.complaints).toEqual([]);
});

test("a new receiver recovers a replaced one's events, and the old journal says so", async () => {
  const { account, hook: old } = await stack.customer(answering(503, { 'Retry-After': '600' }));
  await account.report();
  const entry = await old.entry({ attempts: 1 });
  const fresh = await account.connect(await stack.endpoint());
  await old.disable();
  const [link, tab] = [await linkFor(account), await newTab()];

  await tab.page.goto(link.replace('#', `?receiver=${fresh.id}&status=gone#`));
  await tab.sees(en.journal.empty);
  await tab.press(en.recover.action);
  await tab.sees(en.recover.tryAnother);
  await tab.page.getByLabel(en.recover.from).selectOption(old.id);
  await tab.audit('18-recover-from');
  await tab.press(en.recover.action);
  await fresh.received(1);

  await tab.page.goto(link.replace('#', `?receiver=${old.id}&delivery=${entry.id}#`));
  await tab.sees(en.delivery.recoveredElsewhere);
  expect(tab.complaints).toEqual([]);
});
