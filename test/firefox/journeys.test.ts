import { expect, test } from '@jest/globals';
import { Key } from 'selenium-webdriver';
import { en as consoleEn } from '../../portal/src/console/texts/en.js';
import { en } from '../../portal/src/i18n/en.js';
import { ru } from '../../portal/src/i18n/ru.js';
import { usePageService } from '../browser/page-service.js';
import type { Account } from '../support/account.js';
import { bodyOf } from '../support/api.js';
import { snippet } from '../support/docs.js';
import { answering } from '../support/stack.js';
import { isSignedWith } from '../support/verify.js';
import { eventually } from '../support/wait.js';
import { TIME_ZONE, useFirefox } from './firefox.js';
import type { Tab } from './tab.js';

const open = useFirefox();
const { stack, started, linkFor } = usePageService();

const LATEST_DELIVERY = 'tbody tr a';

/** Opens a site of another origin, which embeds the settings page by the lines in the docs. */
async function openEmbedded(account: Account, layout: (lines: string) => string): Promise<Tab> {
  started.embedder.respond = ({ url }, response) =>
    url === '/webhooks-link'
      ? void linkFor(account).then((link) => response.end(JSON.stringify({ url: link })))
      : response
          .writeHead(200, { 'Content-Type': 'text/html; charset=utf-8' })
          .end(`<!doctype html>${layout(snippet('platform.md', 'olesa:height'))}`);
  const tab = await open(`http://127.0.0.1:${started.embedder.port}`);
  await tab.enterFrame();
  return tab;
}

// This test is first, because the console counts the failures of every account.
test('the console finds a failing receiver and a run, holds and lifts, and recovers for everyone', async () => {
  const t = consoleEn;
  const { account, hook } = await stack.customer(answering(500));
  const { run_id, event_id } = await account.report();
  await hook.entry({ status: 'failed' });

  const tab = await open(`${stack.service.url}/console`);
  await tab.fill(t.signIn.token, stack.platformToken);
  await tab.press(t.signIn.submit);
  await tab.sees(t.verdicts.theirs(1));
  await tab.sees(hook.server.name);
  await tab.sees(en.hints.server_error[1]);
  await tab.checkLayout('console-failing');

  await tab.fill(t.search.label, `Hello, we never heard about run ${run_id}. Where is it?`, Key.ENTER);
  await tab.sees(t.fates.failed(hook.server.name, 6));
  expect(await tab.driver.getCurrentUrl()).toBe(`${stack.service.url}/console?event=${event_id}`);
  await tab.checkLayout('console-run');
  await tab.driver.navigate().back();

  hook.server.respond = answering(204);
  await tab.press(t.hold.action);
  await tab.choose(t.hold.scope, 'host');
  await tab.fill(t.hold.name, hook.server.url);
  await tab.fill(t.hold.reason, 'Its owner complained');
  await tab.fill(t.actorName.label, 'Анна');
  await tab.sees(t.hold.touches('1'));
  await tab.checkLayout('console-hold');
  await tab.press(t.hold.action);
  await tab.seesNoDialog();

  await tab.press(t.recover.action);
  await tab.sees(t.recover.would('1', '1'));
  await tab.press(t.recover.action);
  await tab.sees(t.recover.done('1', '1'));
  await tab.press(en.close);
  await hook.entry({ waiting_for: 'hold' });

  await tab.press(t.lift.action);
  await tab.sees(t.lift.wouldGo('1'));
  await tab.press(t.lift.action);
  await hook.entry({ status: 'succeeded' });
  await tab.sees(t.hold.none);
});

test('a new customer goes from adding a receiver, through a failure and its recovery, to disabling it', async () => {
  const t = en;
  const [account, server] = [await stack.account(), await stack.endpoint()];
  const tab = await open(await linkFor(account));
  await tab.sees(t.list.notRetroactive);
  expect(await tab.driver.getCurrentUrl()).not.toContain('token');

  await tab.press(t.list.add);
  await tab.type(server.url);
  await tab.click('dialog input[type=checkbox]:checked');
  await tab.checkLayout('add');
  await tab.press(t.list.add);
  const secret = await tab.secret();
  await tab.type(Key.ESCAPE);
  await tab.type(Key.ESCAPE);
  expect(await tab.secret()).toBe(secret);
  await tab.press(t.copy.idle);
  await tab.sees(t.copy.done);
  await tab.checkLayout('secret');
  await tab.press(t.secret.done);
  await tab.sees(t.journal.empty);
  const { id } = (await bodyOf(200, account.api.get('/v1/webhooks'))).data[0];
  const stored = () => bodyOf(200, account.api.get(`/v1/webhooks/${id}`));
  expect(await stored()).toMatchObject({ url: server.url, auto_recover: false });

  await tab.press(t.test.action);
  await tab.sees(t.test.succeeded);
  expect(await isSignedWith(secret, server.requests[0]!)).toBe(true);

  server.respond = answering(502);
  await account.report();
  await tab.sees(t.journal.outOf(6, 6));
  await tab.sees(t.hints.server_error[1]);
  await tab.checkLayout('failing');
  await tab.click(LATEST_DELIVERY);
  await tab.sees(t.delivery.attempt(6));
  await tab.checkLayout('delivery');
  await tab.type(Key.ESCAPE);
  await tab.seesNoDialog();

  await tab.press(t.form.edit);
  await (await tab.field(t.form.description)).click();
  await tab.typeWithControl('v');
  expect(await (await tab.field(t.form.description)).getAttribute('value')).toBe(secret);
  await tab.fill(t.form.description, 'Production');
  await tab.press(t.form.save);
  await tab.seesNoDialog();
  await tab.sees('Production');

  const year = new Date().getFullYear() + 1;
  await tab.press(t.pause.action);
  await tab.type('0304', String(year));
  // A date without a time must not be taken for a pause without an end.
  await tab.press(t.pause.action);
  await tab.click('dialog input:invalid');
  await tab.type('0304', String(year), '0506P');
  await tab.sees(t.pause.outlasts);
  await tab.checkLayout('pause');
  await tab.press(t.pause.action);
  await tab.sees(t.pause.change);
  expect(new Date((await stored()).paused_until)).toEqual(new Date(`${year}-03-04T17:06${TIME_ZONE.offset}`));
  await tab.press(t.pause.resume);
  await eventually(async () => expect(await stored()).toMatchObject({ paused_at: null }));

  await tab.press(t.rotate.action);
  await tab.choose(t.rotate.grace, '3600');
  await tab.press(t.rotate.action);
  const rotated = await tab.secret();
  expect(rotated).not.toBe(secret);
  await tab.press(t.secret.done);

  server.respond = answering(204);
  const sent = server.requests.length;
  await tab.press(t.recover.action);
  await tab.sees(t.recover.willSend('1'));
  await tab.press(t.recover.action);
  await tab.sees(t.recover.done('1'));
  await tab.press(t.close);
  await eventually(() => expect(server.requests).toHaveLength(sent + 1));
  expect(await isSignedWith(rotated, server.requests[sent]!)).toBe(true);

  await tab.press(t.disable.action);
  await tab.sees(t.disable.text);
  await tab.press(t.disable.action);
  await tab.seesNoDialog();
  await tab.sees(t.health.states.disabled);
  expect(await stored()).toMatchObject({ disabled_at: expect.any(String) });
  await tab.checkLayout('disabled');
}, 180_000);

test('an embedded page sets the height of its frame, opens dialogs in view, and has its link renewed', async () => {
  const { account, hook } = await stack.customer();
  await account.reportMany(20);
  await hook.received(20);
  const tab = await openEmbedded(account, (lines) => `<h1 style="height: 200px">Site</h1>${lines}`);
  const fittedHeight = () =>
    eventually(async () => {
      const [frame, page] = await tab.evaluate<[number, number]>(
        '[innerHeight, Math.ceil(document.body.getBoundingClientRect().height)]',
      );
      expect(frame).toBe(page);
      return frame;
    });

  async function expectDialogInView(state: string): Promise<void> {
    const dialog = await tab.evaluate<{ top: number; bottom: number }>(
      `document.querySelector('dialog[open]').getBoundingClientRect().toJSON()`,
    );
    await tab.checkLayout(state);
    await tab.leaveFrame();
    const [frameTop, windowHeight] = await tab.evaluate<[number, number]>(
      `[document.querySelector('iframe').getBoundingClientRect().top, innerHeight]`,
    );
    await tab.enterFrame();
    expect(frameTop + dialog.top).toBeGreaterThanOrEqual(0);
    expect(frameTop + dialog.bottom).toBeLessThanOrEqual(windowHeight);
  }

  await tab.sees(hook.server.url);
  const listHeight = await fittedHeight();
  await tab.press(hook.server.url);
  await tab.sees(ru.journal.outOf(1, 6));
  expect(await fittedHeight()).toBeGreaterThan(listHeight * 2);

  await tab.press(ru.pause.action);
  await tab.sees(ru.pause.title);
  await expectDialogInView('embedded-dialog-at-top');
  await tab.press(ru.cancel);
  await tab.click('tbody tr:nth-child(15) a');
  await tab.sees(ru.delivery.attempt(1));
  await expectDialogInView('embedded-dialog-far-down');
  await tab.press(ru.close);
  await tab.press(`← ${ru.title}`);
  await tab.sees(ru.list.add);
  expect(await fittedHeight()).toBe(listHeight);

  const linksAskedFor = () => started.embedder.requests.filter(({ url }) => url === '/webhooks-link').length;
  for (let renewal = 1; renewal <= 2; renewal++) {
    const before = linksAskedFor();
    await stack.sql('UPDATE portal_sessions SET expires_at = now() WHERE account_id = $1', [account.id]);
    await eventually(() => expect(linksAskedFor()).toBe(before + 1));
    await tab.press(hook.server.url);
    await tab.sees(ru.journal.outOf(1, 6));
  }
});

// Firefox's window cannot be as narrow as a phone, so a frame sets the width.
test('in Russian, at 360 px, nothing scrolls sideways', async () => {
  const t = ru;
  const { account, hook } = await stack.customer(answering(502));
  await account.report();
  await hook.entry({ status: 'failed' });
  const tab = await openEmbedded(account, (lines) => `<div style="width: 360px">${lines}</div>`);
  await tab.sees(hook.server.url);
  expect(await tab.evaluate('innerWidth')).toBe(360);
  await tab.checkLayout('narrow-list');
  await tab.press(hook.server.url);
  await tab.sees(t.journal.outOf(6, 6));
  await tab.checkLayout('narrow-receiver');

  await tab.press(t.pause.action);
  await tab.sees(t.pause.until);
  await tab.checkLayout('narrow-pause');
  await tab.press(t.cancel);
  await tab.press(t.recover.action);
  await tab.choose(t.recover.period, 'custom');
  await tab.sees(t.recover.untilHelp);
  await tab.checkLayout('narrow-recover');
  await tab.press(t.cancel);
  await tab.press(t.form.edit);
  await tab.sees(t.form.editTitle);
  await tab.checkLayout('narrow-edit');
  // The previous dialog was scrolled down, and Firefox tends to give its position to the next dialog.
  expect(await tab.evaluate(`document.querySelector('dialog[open]').scrollTop`)).toBe(0);
  await tab.press(t.cancel);
  await tab.click(LATEST_DELIVERY);
  await tab.sees(t.delivery.attempt(6));
  await tab.checkLayout('narrow-delivery');
  await tab.press(t.close);
  await tab.press(t.rotate.action);
  await tab.sees(t.rotate.grace);
  await tab.checkLayout('narrow-rotate');
  await tab.press(t.rotate.action);
  await tab.secret();
  await tab.checkLayout('narrow-secret');
  await tab.press(t.secret.done);
});
