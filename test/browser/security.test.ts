import { createPrivateKey, X509Certificate } from 'node:crypto';
import { expect, test } from '@jest/globals';
import type { Page } from 'playwright-core';
import { en as consoleTexts } from '../../portal/src/console/texts/en.js';
import { en } from '../../portal/src/i18n/en.js';
import { bodyOf } from '../support/api.js';
import { answering } from '../support/stack.js';
import { LOOKS, usePage } from './page-rig.js';

const { stack, linkFor, newTab, visit } = usePage();

const DAY_MS = 86_400_000;
const CLIENT = { client_id: 'olesa', client_secret: 'the-client-secret' };

const field = (page: Page, label: string) => page.getByLabel(label, { exact: true });

async function choose(page: Page, files: Record<string, string | Buffer>): Promise<void> {
  await page.locator('input[type=file]').setInputFiles(
    Object.entries(files).map(([name, content]) => ({
      name,
      mimeType: 'text/plain',
      buffer: Buffer.from(content),
    })),
  );
}

/** Submits the dialog, and returns the request's body. */
async function submit(page: Page, status: number): Promise<object> {
  const [reply] = await Promise.all([
    page.waitForResponse(
      (each) => /\/webhooks(\/[\da-f-]{36})?$/.test(each.url()) && each.request().method() !== 'GET',
    ),
    page.getByRole('dialog').locator('button.primary').click(),
  ]);
  expect(reply.status()).toBe(status);
  if (status === 200) await page.getByRole('dialog').waitFor({ state: 'detached' });
  return reply.request().postDataJSON();
}

const faultBeside = (page: Page, label: string, text: string) =>
  page
    .locator('.field', { has: field(page, label) })
    .getByRole('alert')
    .getByText(text)
    .waitFor();

test.each(LOOKS)(
  '%s: a bank sets all three options, and is told each mistake',
  async (name, t, look) => {
    const [account, server, tab] = [await stack.account(), await stack.endpoint(), await newTab(name, look)];
    const { page } = tab;
    const [own, other] = [await stack.authority.issue(['a.test']), await stack.authority.issue(['b.test'])];
    const expired = await stack.authority.issue(['a.test'], 'expired');
    const locked = createPrivateKey(own.key).export({
      type: 'pkcs8',
      format: 'pem',
      cipher: 'aes-128-cbc',
      passphrase: 'x',
    });
    const { faults } = t.certificate;

    await page.goto(await linkFor(account));
    await tab.press(t.list.add);
    await field(page, t.form.url).fill(server.url);
    await page.getByText(t.form.more).click();
    expect(await page.getByLabel(t.security.asymmetric).isVisible()).toBe(false);
    await page.getByText(t.security.title).click();
    for (const option of [t.security.asymmetric, t.certificate.use]) await page.getByLabel(option).check();

    await choose(page, { 'client.p12': Buffer.from([0x30, 0x82, 0, 0xff]) });
    await tab.sees(t.certificate.notPem('client.p12'));
    await submit(page, 422);
    await faultBeside(page, t.certificate.certificate, 'openssl pkcs12');
    for (const [cert, key, label, text] of [
      [own.cert, locked, t.certificate.private_key, faults.passphrase],
      [own.cert, other.key, t.certificate.private_key, faults.mismatch.slice(0, 22)],
      [expired.cert, expired.key, t.certificate.certificate, faults.expired('|').split('|')[0]!],
    ] as const) {
      await choose(page, { 'one.pem': key, 'two.pem': cert });
      await page.getByRole('dialog').getByRole('alert').first().waitFor({ state: 'detached' });
      await submit(page, 422);
      await faultBeside(page, label, text);
    }
    await tab.audit('30-certificate-refused');
    await choose(page, { 'both.pem': Buffer.from(`\uFEFF${own.key}${own.cert}`, 'utf16le') });

    await page.getByLabel(t.oauth.use).check();
    await field(page, t.oauth.token_url).fill(`${server.url}#token`);
    await field(page, t.oauth.client_id).fill(CLIENT.client_id);
    await field(page, t.oauth.client_secret).fill(CLIENT.client_secret);
    expect(await page.locator('dialog input[type=password]').count()).toBe(0);
    await submit(page, 422);
    await faultBeside(page, t.oauth.token_url, t.urlProblems.fragment);
    await field(page, t.oauth.token_url).fill(new URL('/token', server.url).href);
    await field(page, t.form.headers).fill('authorization: Basic eA==');
    await submit(page, 422);
    await tab.sees(t.oauth.conflict);
    await tab.audit('31-oauth');
    await field(page, t.form.headers).fill('');
    await submit(page, 201);
    tab.expectRefusals(422);
    await tab.press(t.secret.done);

    await tab.sees(new X509Certificate(own.cert).fingerprint256);
    await tab.sees(t.certificate.badges.expiring);
    const first = await page.getByText(/^whpk_/).innerText();
    await tab.press(t.rotate.action);
    await tab.sees(t.security.pairChanges);
    await field(page, t.rotate.grace).selectOption('3600');
    await tab.press(t.rotate.action);
    const second = await page
      .getByRole('dialog')
      .getByText(/^whpk_/)
      .innerText();
    await tab.audit('32-rotated');
    await tab.press(t.secret.done);
    await page.locator('.security').getByText(second).waitFor();
    expect(await page.getByText(/^whpk_/).allInnerTexts()).toEqual([second, first]);
    await tab.audit('33-security');
    expect(tab.complaints).toEqual([]);
  },
  120_000,
);

/** A receiver with a certificate and OAuth, whose token server refuses the client. */
async function strictCustomer() {
  const [account, server] = [await stack.account(), await stack.endpoint()];
  const tokenServer = await stack.endpoint(answering(401));
  const { cert, key } = await stack.authority.issue(['a.test']);
  const oauth = { token_url: `${tokenServer.url}?tenant=hidden`, ...CLIENT, scope: 'events' };
  const hook = await account.connect(server, {
    client_certificate: { certificate: cert, private_key: key },
    oauth,
  });
  return { account, hook, oauth, pem: cert + key };
}

test('an edit sends credentials only when they change, or must go to another host', async () => {
  const { oauth, pem, ...customer } = await strictCustomer();
  const tab = await visit(customer);
  const { page } = tab;

  await tab.press(en.form.edit);
  await field(page, en.oauth.scope).fill('other');
  await tab.sees(en.oauth.secretAgain);
  await submit(page, 422);
  await faultBeside(page, en.oauth.client_secret, 'printable characters');
  await field(page, en.oauth.scope).fill(oauth.scope);
  await page.getByLabel(en.security.asymmetric).check();
  expect(await submit(page, 200)).toEqual({ asymmetric: true });
  await tab.sees(/^whpk_/);

  await tab.press(en.form.edit);
  await field(page, en.form.headers).fill('Authorization: Basic eA==');
  await submit(page, 422);
  await faultBeside(page, en.form.headers, en.oauth.conflict);
  await field(page, en.form.headers).fill('');
  const { url } = await stack.endpoint();
  await field(page, en.form.url).fill(url);
  for (const text of [en.security.moves('client certificate, OAuth'), en.certificate.again, en.oauth.again])
    await tab.sees(text);
  await submit(page, 422);
  await tab.audit('34-move');
  await tab.press(en.certificate.replace);
  await field(page, en.certificate.certificate).fill(pem);
  await field(page, en.oauth.client_secret).fill(oauth.client_secret);
  expect(await submit(page, 200)).toMatchObject({ url, oauth, client_certificate: { certificate: pem } });
  tab.expectRefusals(422);
  await tab.sees(url);

  await tab.press(en.form.edit);
  for (const option of [en.certificate.use, en.oauth.use]) await page.getByLabel(option).uncheck();
  expect(await submit(page, 200)).toEqual({ client_certificate: null, oauth: null });
  await page.getByText(en.audit.title).click();
  for (const name of ['asymmetric', 'client_certificate', 'oauth'] as const)
    await page.getByRole('listitem').getByText(en.audit.fields[name]).first().waitFor();
});

test('a read-only link sees origins alone, and is warned of the certificate’s expiry in time', async () => {
  const { account, hook, oauth } = await strictCustomer();
  const { client_certificate } = await bodyOf(200, account.api.get(hook.path));
  const expiresAt = Date.parse(client_certificate.expires_at);
  const tab = await newTab();
  const { page } = tab;
  // The page takes the time from the service's replies.
  let now = expiresAt - 31 * DAY_MS;
  await page.route('**/v1/**', async (route) => {
    const response = await route.fetch();
    await route.fulfill({ response, headers: { ...response.headers(), date: new Date(now).toUTCString() } });
  });
  await page.goto(await linkFor(account, { read_only: true }));
  await tab.sees(en.originOnly);
  await page.getByText(`${new URL(hook.server.url).origin}/…`).click();
  await tab.sees(`${new URL(oauth.token_url).origin}/…`);
  await tab.sees(en.originOnly);
  expect(await page.content()).not.toMatch(/tenant=hidden|\/hook\b|Certificate expire/);

  now = expiresAt + DAY_MS;
  await page.reload();
  await tab.sees(/The client certificate expired on/);
  await tab.audit('35-read-only');
  expect(tab.complaints).toEqual([]);
  await page.unrouteAll({ behavior: 'ignoreErrors' });
});

test('a refused token request is blamed on the token server, on the settings page and in the console', async () => {
  const customer = await strictCustomer();
  const { failed, advice } = en.tokenServer;
  const { run_id } = await customer.account.report();
  const tab = await visit(customer);
  const { page } = tab;
  await tab.sees(en.health.undelivered('1'));
  await tab.press(en.test.action);
  for (const text of [`${failed} (HTTP 401)`, advice.credentials]) await tab.sees(text);

  await page.goto(`${stack.service.url}/console`);
  await field(page, consoleTexts.signIn.token).fill(stack.operatorToken);
  await tab.press(consoleTexts.signIn.submit);
  await tab.sees(`${failed}. ${advice.credentials}`);
  await page.getByLabel(consoleTexts.search.label).fill(run_id);
  await page.keyboard.press('Enter');
  await tab.sees(`${failed} (HTTP 401). ${advice.credentials}`);
});
