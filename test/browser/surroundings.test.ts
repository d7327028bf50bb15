/** The pages in a host's frame, on a narrow screen, in an unusual locale, and with pasted credentials. */
import { expect, test } from '@jest/globals';
import type { Locator } from 'playwright-core';
import { en as consoleEn } from '../../portal/src/console/texts/en.js';
import { en } from '../../portal/src/i18n/en.js';
import { ru } from '../../portal/src/i18n/ru.js';
import { bodyOf } from '../support/api.js';
import { snippet } from '../support/docs.js';
import { eventually } from '../support/wait.js';
import { LOOKS, usePage } from './page-rig.js';

const { stack, started, linkFor, newTab, visit } = usePage();

test.each(LOOKS)(
  "%s: embedded by the docs' lines, dialogs are in view and a secret outlasts its link",
  async (name, t, look) => {
    const [{ account, hook }, tab] = [await stack.customer(), await newTab(name, look)];
    await account.reportMany(30);
    let links = 0;
    const lines = snippet('platform.md', 'olesa:height').replace('lang=ru', `lang=${name.slice(0, 2)}`);
    started.embedder.respond = ({ url }, response) => {
      if (url !== '/webhooks-link')
        return void response
          .writeHead(200, { 'Content-Type': 'text/html; charset=utf-8' })
          .end(`<div style="height: 200px"></div>${lines}<div style="height: 3000px"></div>`);
      links++;
      void linkFor(account).then((link) => response.end(JSON.stringify({ url: link })));
    };
    await tab.page.goto(`http://127.0.0.1:${started.embedder.port}`);
    const frame = tab.page.frameLocator('iframe');
    const dialog = frame.getByRole('dialog');
    const press = (label: string, within: Pick<Locator, 'getByRole'> = frame) =>
      within.getByRole('button', { name: label, exact: true }).click();
    const seesWholeDialog = () =>
      eventually(async () => {
        const { y, height } = (await dialog.boundingBox())!;
        expect(Math.round(y)).toBeGreaterThanOrEqual(0);
        expect(Math.floor(y + height)).toBeLessThanOrEqual(look.viewport.height);
      });

    await frame.getByRole('link', { name: hook.server.url }).click();
    await frame.locator('tbody tr').nth(19).waitFor();
    for (const label of [t.pause.action, t.form.edit]) {
      await press(label);
      await seesWholeDialog();
      await press(t.cancel);
    }
    await frame.locator('tbody a').last().click();
    await dialog.getByText(t.delivery.body).waitFor();
    await seesWholeDialog();
    await press(t.close);

    await press(t.rotate.action);
    await press(t.rotate.action, dialog);
    const secret = await dialog.getByText(/^whsec_.{44}$/).innerText();
    await stack.sql('UPDATE portal_sessions SET expires_at = now() WHERE account_id = $1', [account.id]);
    await frame.getByText(t.signIn.expiredTitle).waitFor();
    await seesWholeDialog();
    await dialog.getByRole('button', { name: t.secret.done }).click({ trial: true });
    expect([links, await dialog.getByText(secret).count()]).toEqual([1, 1]);
    await press(t.secret.done);
    await frame.getByRole('link', { name: hook.server.url }).waitFor();
    expect(links).toBe(2);
  },
);

test.each([
  ['en-US@posix', en],
  ['ru_RU.UTF-8', ru],
  ['ru-?', ru],
])('both pages show times when the browser’s language is %s', async (tag, t) => {
  const [{ account, hook }, tab] = [await stack.customer(), await newTab()];
  const { page } = tab;
  await page.addInitScript(`Object.defineProperty(navigator, 'languages', { value: ['${tag}'] })`);
  await page.goto((await linkFor(account)).replace('#', `?receiver=${hook.id}#`));
  await page
    .locator('.facts div', { hasText: t.health.added })
    .getByText(/\d:\d\d/)
    .waitFor();

  await page.goto(`${stack.service.url}/console?audit=all`);
  await tab.press('English');
  await page.getByLabel(consoleEn.signIn.token).fill(stack.operatorToken);
  await tab.press(consoleEn.signIn.submit);
  await page.locator('time').first().waitFor();
  expect(tab.complaints).toEqual([]);
});

test('a key or a link is found in whatever was pasted with it', async () => {
  const [account, tab] = [await stack.account(), await newTab()];
  const link = await linkFor(account);
  await tab.page.goto(link.split('#')[0]!);
  for (const pasted of [
    `export KEY=${account.key}`,
    `{"key": "${account.key}"},`,
    `${link}&lang=ru`,
    `${link.slice(0, -9)} ${link.slice(-9)}&lang=ru`,
  ]) {
    await tab.page.getByLabel(en.signIn.key).fill(pasted);
    await tab.press(en.signIn.submit);
    await tab.sees(account.id);
    await tab.press(en.signOut);
  }
});

/** The words of a type's name that lie on more than one line, wherever the page shows that name. */
const brokenWordsOf = (type: string): string => `
  [...document.querySelectorAll('a, code')].filter(({ textContent }) => textContent === '${type}').flatMap((name) =>
    [...name.childNodes].flatMap((text) =>
      [...text.textContent.matchAll(/[a-z]+/g)].filter(({ 0: word, index }) => {
        const range = new Range();
        range.setStart(text, index);
        range.setEnd(text, index + word.length);
        return range.getClientRects().length > 1;
      }).map(([word]) => word)))`;

test.each(LOOKS)('%s: a long type name wraps between its words at 360 px', async (name, t, look) => {
  const type = 'billing.subscription_renewal.payment_method_verification.has_expired';
  const declaration = { description: { ru: 'Тип' }, example: {} };
  await bodyOf(200, stack.platform.call('PUT', `/v1/platform/event-types/${type}`, declaration));
  const account = await stack.account();
  const hook = await account.connect(await stack.endpoint(), { event_types: [type] });
  await bodyOf(202, account.api.post(`${hook.path}/test`, { event_type: type }));
  const tab = await visit({ account, hook }, name, { ...look, viewport: { width: 360, height: 740 } });
  const { page } = tab;
  async function fits(within: Locator): Promise<void> {
    await within.getByText(type, { exact: true }).first().waitFor();
    expect(await page.evaluate(brokenWordsOf(type))).toEqual([]);
    const overflows = `[...document.querySelectorAll('html, dialog')].some((box) => box.scrollWidth > box.clientWidth)`;
    expect(await page.evaluate(overflows)).toBe(false);
  }

  await fits(page.locator('tbody'));
  await page.getByRole('link', { name: type }).click();
  await fits(page.getByRole('dialog'));
  await tab.press(t.close);
  await tab.press(t.form.edit);
  await fits(page.getByRole('dialog'));
  await tab.press(t.cancel);
  await hook.disable();
  await page.getByRole('link', { name: t.title }).click();
  await fits(page.locator('.empty'));
});
