import { expect, test } from '@jest/globals';
import { en } from '../../portal/src/i18n/en.js';
import { ru } from '../../portal/src/i18n/ru.js';
import { bodyOf } from '../support/api.js';
import { snippet } from '../support/docs.js';
import { answering } from '../support/stack.js';
import { eventually } from '../support/wait.js';
import { LOOKS, usePage } from './page-rig.js';

const { stack, started, linkFor, newTab, visit } = usePage();

test('a declared type is subscribed to and tested on the page, and its data stays text', async () => {
  const markup = '<img src=x onerror=alert(1)>';
  const declaration = { description: { en: markup, ru: 'Мало' }, example: { note: `${markup}😀` } };
  await bodyOf(200, stack.platform.call('PUT', '/v1/platform/event-types/balance.low', declaration));
  const customer = await stack.customer();
  const tab = await visit(customer);
  await tab.press(en.form.edit);
  await tab.page.getByLabel(markup).check();
  await tab.press(en.form.save);
  await tab.page.getByLabel(en.test.type).selectOption('balance.low');
  await tab.press(en.test.action);
  await tab.page.getByRole('link', { name: 'balance.low' }).click();
  await tab.page.getByText(en.delivery.body).click();
  await tab.sees(`${markup}😀`);
  expect(tab.complaints).toEqual([]);
});

test("a failed test shows on a busy receiver, and not after the receiver's URL has changed", async () => {
  const customer = await stack.customer((request, response) =>
    answering(request.body.includes('webhook.test') ? 404 : 204)(request, response),
  );
  const [{ account, hook }, tab] = [customer, await visit(customer)];
  await tab.press(en.test.action);
  await hook.received(1);
  await account.report();
  await tab.sees(en.health.states.healthy);
  await tab.sees(en.hints.path_not_found[1]);
  await account.api.call('PATCH', hook.path, { url: `${hook.server.url}/хук` });
  await tab.sees('/hook/хук');
  expect(await tab.page.getByText(en.test.failed).count()).toBe(0);
});

test('what cannot be read is said at the top, and nothing old stands in for it', async () => {
  const customer = await stack.customer();
  await customer.account.report();
  const tab = await visit(customer, 'en-phone', { ...LOOKS[1][2], locale: 'en' });
  const { page } = tab;
  await tab.sees(en.health.states.healthy);
  await page.getByText(en.chart.byHour).press('Enter');
  await tab.sees(`1 ${en.chart.succeeded}, 0 ${en.chart.failed}`);

  await page.route('**/deliveries?status=failed*', () => undefined);
  await page.getByLabel(en.journal.status).selectOption('failed');
  await tab.sees(en.loading);
  expect(await page.locator('tbody tr').count()).toBe(0);
  await eventually(async () => expect((await page.getByText(en.loading).boundingBox())!.y).toBeLessThan(740));

  await page.route('**/stats', (route) => route.abort());
  await tab.sees(en.health.noFigures);
  await page.route('**/v1/**', (route) => route.abort());
  await tab.sees(en.health.outOfDate);
  expect((await page.getByText(en.health.outOfDate).boundingBox())!.y).toBeGreaterThanOrEqual(0);
  expect(await page.getByText(en.health.states.healthy, { exact: true }).count()).toBe(0);
});

test('it says when automatic recovery acts or will not, counts afresh, and knows of a takeover', async () => {
  const account = await stack.account();
  const hook = await account.connect(await stack.endpoint(answering(500)));
  const tab = await visit({ account, hook });
  await tab.press(en.recover.action);
  await tab.sees(en.recover.nothing);
  await account.report();
  await tab.sees(en.recover.willSend('1'));
  await tab.press(en.cancel);
  // On this fast clock a trial redelivery would nearly always be under way, and its event is then not counted.
  await stack.sql(`UPDATE receiver_health SET probe_at = now() + interval '1 hour' WHERE receiver_id = $1`, [
    hook.id,
  ]);
  await bodyOf(200, account.api.call('PATCH', hook.path, { auto_recover: true }));
  await tab.sees(en.health.recoversAt('').slice(0, -2));
  await eventually(async () => {
    await stack.sql('UPDATE deliveries SET auto_recoveries = 3 WHERE receiver_id = $1', [hook.id]);
    await tab.page.getByText(en.health.recoveryGivenUp).waitFor({ timeout: 2_000 });
  });

  const next = await account.connect(await stack.endpoint());
  await account.report();
  await hook.holds(2, 'undelivered=true');
  await hook.disable();
  await tab.sees(en.health.canBeTakenOver);
  // The second event has also reached the other receiver, so only the first is missing.
  await tab.sees(en.health.undelivered('1'));
  await bodyOf(202, account.api.post(`${next.path}/recover`, { from_receiver_id: hook.id }));
  await tab.sees(en.health.takenOver);
  expect(await tab.page.getByText(en.health.undelivered('1')).count()).toBe(0);
});

test('the form takes values as people type them, and names each malformed one and each doubtful URL', async () => {
  const customer = await stack.customer();
  const [{ account, hook }, tab] = [customer, await visit(customer)];
  const { page } = tab;
  await tab.press(en.form.edit);
  const doubts = {
    'https://a.test/x).': 'punctuation',
    'https://a.test/{id}/x': 'placeholder',
    'https://intranet/x': 'noDot',
  } as const;
  for (const [url, doubt] of Object.entries(doubts)) {
    await page.getByLabel(en.form.url).fill(url);
    await tab.sees(en.form.doubts[doubt]);
  }
  await page.getByLabel(en.form.url).fill(hook.server.url);
  await page.getByLabel(en.form.kinds).fill('research, report\n"a, b"');
  for (const malformed of ['ten', '1,5']) {
    await page.getByLabel(en.form.max_per_minute).fill(malformed);
    await page.getByText(en.form.faults.max_per_minute).waitFor({ state: 'detached' });
    await tab.press(en.form.save);
    await tab.sees(en.form.faults.max_per_minute);
  }
  await page.getByLabel(en.form.max_per_minute).fill('1,000');
  await tab.press(en.form.save);
  await page.getByRole('dialog').waitFor({ state: 'detached' });
  expect((await account.api.get(hook.path)).body).toMatchObject({
    kinds: ['research', 'report', 'a, b'],
    max_per_minute: 1_000,
  });
});

test('a pause shows its year and its limit, its end can be changed, and the log says whose it was', async () => {
  const { account, hook } = await stack.customer();
  const [tab, year] = [await newTab(), new Date().getFullYear() + 2];
  await tab.page.goto(
    (await linkFor(account, { actor_name: 'Accounts desk' })).replace('#', `?receiver=${hook.id}#`),
  );
  await tab.press(en.pause.action);
  await tab.page.getByLabel(en.pause.until).fill('20266-01-01T00:00');
  await tab.press(en.pause.action);
  await tab.page.locator('input:invalid:focus').fill(`${year}-01-01T00:00`);
  await tab.sees(en.pause.outlasts);
  await tab.press(en.pause.action);
  await tab.sees(new RegExp(`sent until .*${year}`));

  await tab.press(en.pause.change);
  await tab.page.getByLabel(en.pause.until).fill('');
  await tab.press(en.form.save);
  await tab.sees(en.health.pausedText);
  await stack.platform.post('/v1/platform/holds', { reason: 'r', account_id: account.id });
  await tab.sees(en.health.alsoPaused(null));
  expect(await tab.page.getByText(en.health.pausedText).count()).toBe(0);
  await tab.page.getByText(en.audit.title).click();
  for (const text of [`Accounts desk · ${en.audit.actors.link}`, en.audit.fields.paused_until])
    await tab.sees(text);
});

test('a cut link is not called expired, and the guide fits a phone in the dark', async () => {
  const tab = await newTab('guide', LOOKS[1][2]);
  await tab.page.goto((await linkFor(await stack.account())).slice(0, -5));
  await tab.sees(ru.signIn.cutTitle);
  for (const language of ['en', 'ru']) {
    await tab.page.goto(`${stack.service.url}/settings/guide-${language}.html`);
    const look = '[document.documentElement.scrollWidth - innerWidth, getComputedStyle(document.body).color]';
    expect(await tab.page.evaluate(look)).toEqual([0, 'rgb(255, 255, 255)']);
  }
});

test("by the docs' lines, a dark Russian site embeds the page at its own height, and renews its link", async () => {
  const [{ account, hook }, tab] = [await stack.customer(), await newTab('embedded')];
  started.embedder.respond = ({ url }, response) =>
    url === '/webhooks-link'
      ? void linkFor(account).then((link) => response.end(JSON.stringify({ url: link })))
      : response
          .writeHead(200, { 'Content-Type': 'text/html; charset=utf-8' })
          .end(snippet('platform.md', 'olesa:height'));
  await tab.page.goto(`http://127.0.0.1:${started.embedder.port}`);
  const frame = tab.page.frameLocator('iframe');
  const open = () => frame.getByRole('link', { name: hook.server.url }).click();
  await open();
  await frame.getByText(ru.journal.empty).waitFor();
  expect(await frame.getByText(ru.signOut).count()).toBe(0);
  await eventually(async () => {
    const look =
      '[document.documentElement.scrollHeight - innerHeight, getComputedStyle(document.body).backgroundColor]';
    expect(await tab.page.frames()[1]!.evaluate(look)).toEqual([0, 'rgb(16, 19, 24)']);
  });
  await frame.getByRole('link', { name: ru.title }).click();

  for (let n = 1; n <= 2; n++) {
    await stack.sql('UPDATE portal_sessions SET expires_at = now() WHERE account_id = $1', [account.id]);
    await eventually(() =>
      expect(started.embedder.requests.filter(({ url }) => url === '/webhooks-link')).toHaveLength(n + 1),
    );
    await open();
  }
  expect(await frame.getByLabel(ru.signIn.key).count()).toBe(0);
});

test.each(LOOKS)(
  "%s: a firewall's bot check is not called a success, and a redelivery is in the audit log",
  async (name, t, look) => {
    const customer = await stack.customer(answering(202, { 'SG-Captcha': 'challenge' }));
    const tab = await visit(customer, name, look);
    const [what, advice] = t.hints.firewall_challenge;
    await tab.press(t.test.action);
    const result = await tab.page.locator('.notice', { hasText: t.test.doubtful }).innerText();
    for (const text of [`${what} (HTTP 202).`, advice]) expect(result).toContain(text);
    expect(await tab.page.getByText(t.test.succeeded, { exact: true }).count()).toBe(0);
    await tab.audit('26-challenge');

    await customer.account.report();
    await tab.page.locator('tbody a', { hasNotText: 'webhook.test' }).first().click();
    const dialog = tab.page.getByRole('dialog');
    for (const text of [`${what} (HTTP 202).`, advice]) await dialog.getByText(text).waitFor();
    expect(await dialog.getByText(t.delivery.accepted).count()).toBe(0);
    await tab.audit('27-challenge-delivery');

    await tab.press(t.delivery.redeliver);
    await dialog.getByRole('link', { name: t.delivery.original }).waitFor();
    await tab.press(t.close);
    await tab.page.getByText(t.audit.title).click();
    await tab.sees(t.audit.actions['delivery.redelivered']);
    expect(tab.complaints).toEqual([]);
  },
);
