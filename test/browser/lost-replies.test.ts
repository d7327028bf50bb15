import { expect, test } from '@jest/globals';
import { en } from '../../portal/src/i18n/en.js';
import { bodyOf } from '../support/api.js';
import { isSignedWith } from '../support/verify.js';
import { eventually } from '../support/wait.js';
import type { Tab } from './browser.js';
import { usePage } from './page-rig.js';

const { stack, linkFor, newTab, visit } = usePage();

/** Presses a dialog's button. Its request is carried out, and the reply is lost. */
async function pressAndLoseReply(tab: Tab, name: string): Promise<void> {
  await tab.page.route('**/v1/**', async (route, request) => {
    if (request.method() === 'GET') return route.fallback();
    await route.fetch();
    await route.abort();
  });
  await tab.press(name);
  await tab.sees(en.errors.unanswered);
  await tab.page.unrouteAll({ behavior: 'wait' });
}

const actionsOf = async ({ account }: any) =>
  (await account.api.get('/v1/audit-log')).body.data.map(({ action }: any) => action.slice(9));

test('trying again gets the first result, and with other values says that the first went through', async () => {
  const [account, server, tab] = [await stack.account(), await stack.endpoint(), await newTab()];
  await tab.page.goto(await linkFor(account));
  await tab.press(en.list.add);
  await tab.page.getByLabel(en.form.url).fill(server.url);
  await pressAndLoseReply(tab, en.list.add);
  await tab.press(en.list.add);
  await tab.press(en.secret.done);

  await tab.press(en.rotate.action);
  await pressAndLoseReply(tab, en.rotate.action);
  await tab.press(en.rotate.action);
  await tab.press(en.secret.done);
  expect(await actionsOf({ account })).toEqual(['secret_rotated', 'created']);

  await tab.page.getByRole('link', { name: en.title }).click();
  await tab.press(en.list.add);
  await tab.page.getByLabel(en.form.url).fill(`${server.url}/a`);
  await pressAndLoseReply(tab, en.list.add);
  await tab.page.getByLabel(en.form.url).fill(`${server.url}/b`);
  await tab.press(en.list.add);
  await tab.sees(en.errors.idempotency_key_reused);
  expect((await account.api.get('/v1/webhooks')).body.data).toMatchObject([
    { url: `${server.url}/a`, auto_recover: true },
    {},
  ]);
});

test.each(['its own lost rotation', "a colleague's rotation"])(
  'after %s, the page names both secrets and keeps the deployed one',
  async (cause) => {
    const customer = await stack.customer();
    const [{ account, hook }, tab] = [customer, await visit(customer)];
    await tab.press(en.rotate.action);
    await tab.page.getByLabel(en.rotate.grace).selectOption('3600');
    if (cause.startsWith('its')) await pressAndLoseReply(tab, en.rotate.action);
    else {
      // The colleague is just ahead of this request, so the dialog cannot have learned of it by a refresh.
      await tab.page.route(
        '**/rotate-secret',
        async (route) => {
          await bodyOf(200, account.api.post(`${hook.path}/rotate-secret`, { grace_seconds: 3_600 }));
          await route.fallback();
        },
        { times: 1 },
      );
    }
    await tab.page.getByLabel(en.rotate.grace).selectOption('86400');
    await tab.press(en.rotate.action);
    await tab.sees(en.rotate.overtaken);
    expect(await actionsOf(customer)).toEqual(['secret_rotated', 'created']);

    await tab.page.getByRole('radio', { name: hook.secret.slice(0, 10) }).check();
    await tab.audit('30-which-secret');
    await tab.press(en.rotate.action);
    const secret = await tab.secret();
    await account.report();
    const [request] = await hook.received(1);
    expect([
      await isSignedWith(secret, request!),
      await isSignedWith(hook.secret, request!, 'x-olesa-signature-previous'),
    ]).toEqual([true, true]);
  },
);

test('a second try shows no secret that a colleague has replaced since the first', async () => {
  const customer = await stack.customer();
  const tab = await visit(customer);
  await tab.press(en.rotate.action);
  await pressAndLoseReply(tab, en.rotate.action);
  await bodyOf(200, customer.account.api.post(`${customer.hook.path}/rotate-secret`));
  await tab.press(en.rotate.action);
  await tab.sees(en.rotate.overtaken);
  await tab.press(en.rotate.action);
  const secret = await tab.secret();
  await customer.account.report();
  expect(await isSignedWith(secret, (await customer.hook.received(1))[0]!)).toBe(true);
});

test('headers that a lost request may have replaced can no longer be left as they were', async () => {
  const account = await stack.account();
  const hook = await account.connect(await stack.endpoint(), { headers: { 'X-Team': 'a' } });
  const tab = await visit({ account, hook });
  await tab.press(en.form.edit);
  const replace = tab.page.getByLabel(en.form.replaceHeaders('X-Team'));
  await replace.check();
  await pressAndLoseReply(tab, en.form.save);
  await replace.waitFor({ state: 'detached' });
  expect(await tab.page.getByLabel(en.form.headers, { exact: true }).count()).toBe(1);
});

test('a dialog that is opened anew makes a new request', async () => {
  const customer = await stack.customer();
  const tab = await visit(customer);
  await tab.press(en.rotate.action);
  await pressAndLoseReply(tab, en.rotate.action);
  await tab.press(en.cancel);
  await tab.page.locator('button:focus').getByText(en.rotate.action).waitFor();
  await tab.sees(`${(await customer.account.api.get(customer.hook.path)).body.secret_hint}…`);
  await tab.press(en.rotate.action);
  await tab.press(en.rotate.action);
  await tab.secret();
  expect(await actionsOf(customer)).toEqual(['secret_rotated', 'secret_rotated', 'created']);
});

test('a field that is changed back after a lost reply is saved, as it stands at the very moment of Enter', async () => {
  const customer = await stack.customer();
  const [{ account, hook }, tab] = [customer, await visit(customer)];
  await tab.press(en.form.edit);
  await tab.page.getByLabel(en.form.url).fill(`${hook.server.url}/b`);
  await pressAndLoseReply(tab, en.form.save);
  await tab.page.evaluate(`(async () => {
    const input = document.querySelector('dialog input');
    input.value = ${JSON.stringify(hook.server.url)};
    input.dispatchEvent(new Event('input'));
    await new Promise((resolve) => setTimeout(resolve));
    input.form.requestSubmit();
  })()`);
  await tab.page.getByRole('dialog').waitFor({ state: 'detached' });
  expect((await account.api.get(hook.path)).body.url).toBe(hook.server.url);
});

test('a slow rotation says that it cannot be taken back, and closes no other dialog', async () => {
  const tab = await visit(await stack.customer());
  const held: (() => Promise<void>)[] = [];
  await tab.page.route('**/rotate-secret', (route) => void held.push(() => route.continue()));
  await tab.press(en.rotate.action);
  await tab.press(en.rotate.action);
  await tab.sees(en.underWay);
  await tab.press(en.close);
  await tab.press(en.form.edit);
  await eventually(() => held[0]!());
  await tab.secret();
  await tab.press(en.secret.done);
  await tab.page.getByRole('dialog', { name: en.form.editTitle }).waitFor();
});
