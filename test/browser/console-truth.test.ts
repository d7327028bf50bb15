/** What support reads in the console, and copies to a customer. */
import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { en as t } from '../../portal/src/console/texts/en.js';
import { en } from '../../portal/src/i18n/en.js';
import { bodyOf } from '../support/api.js';
import { answering, Stack } from '../support/stack.js';
import { Temporal } from '../support/temporal.js';
import { useBrowser } from './browser.js';
import { LOOKS } from './page-rig.js';

const [stack, temporal, openTab] = [new Stack(), new Temporal(), useBrowser()];
beforeAll(() => stack.start({ OLESA_RETRY_SCHEDULE: '1h' }));
afterAll(() => Promise.all([stack.stop(), temporal.close()]));

async function open(query = '') {
  const tab = await openTab('console-truth', { ...LOOKS[1][2], locale: 'en' });
  const { page } = tab;
  await page.goto(`${stack.service.url}/console${query}`);
  await page.getByLabel(t.signIn.token).fill(stack.platformToken);
  await tab.press(t.signIn.submit);
  async function search(pasted: string): Promise<void> {
    await page.getByLabel(t.search.label).fill(pasted);
    await page.keyboard.press('Enter');
  }
  return { tab, page, search };
}

const hold = (target: object) =>
  bodyOf(201, stack.platform.post('/v1/platform/holds', { reason: 'Abuse', ...target }));

test("a run's sentence follows a pause, a new URL, a hold, a disabling and a takeover", async () => {
  const { account, hook } = await stack.customer(answering(404));
  const { event_id } = await account.report();
  await hook.entry({ waiting_for: 'retry' });
  const { tab, page } = await open(`?event=${event_id}`);
  const sentences = () => page.locator('.sentence code').allInnerTexts();
  await tab.sees(/We will try again/);

  await bodyOf(200, account.api.post(`${hook.path}/pause`));
  await tab.sees(t.fates.waitingFor.resume);
  const corrected = await stack.endpoint();
  await bodyOf(200, account.api.call('PATCH', hook.path, { url: corrected.url }));
  const { id } = await hold({ account_id: account.id });
  await tab.sees(t.fates.waitingFor.hold);
  expect(await sentences()).toEqual([
    [
      t.fates.pending(corrected.name),
      `${en.hints.path_not_found[0]} (HTTP 404).`,
      t.fates.atOldUrl,
      t.fates.waitingFor.hold,
    ].join(' '),
  ]);

  await bodyOf(204, stack.platform.delete(`/v1/platform/holds/${id}`));
  await hook.disable();
  const cancelled = t.fates.cancelled.receiver_disabled(corrected.name);
  await tab.sees(`${cancelled} ${t.fates.canBeTakenOver}`);
  const heir = await account.connect(await stack.endpoint());
  await bodyOf(202, account.api.post(`${heir.path}/recover`, { from_receiver_id: hook.id }));
  await tab.sees(`The event was delivered to ${heir.server.name}`);
  expect(await sentences()).toEqual([
    `${cancelled} ${t.fates.ends.taken_over}`,
    expect.stringContaining('delivered'),
  ]);
  await tab.audit('taken-over');
});

test("an operator's cancellation is not blamed on the customer, and narrowed types change the remedy", async () => {
  const { account, hook } = await stack.customer(answering(500));
  const event = await account.report();
  await hook.entry({ waiting_for: 'retry' });
  await temporal.delivery(event, hook).terminate();
  await stack.sql(`UPDATE queue SET available_at = now() - interval '1 minute' WHERE receiver_id = $1`, [
    hook.id,
  ]);
  await hook.entry({ status: 'cancelled' });
  const { tab } = await open(`?event=${event.event_id}`);
  const cancelled = t.fates.cancelled.stopped_by_operator(hook.server.name);
  await tab.sees(`${cancelled} ${t.fates.recoverable}`);

  await bodyOf(200, account.api.call('PATCH', hook.path, { event_types: ['agent.run.failed'] }));
  await tab.sees(`${cancelled} ${t.fates.ends.unwanted} ${t.fates.redeliver}`);
  await hook.disable();
});

test('a failing receiver is judged by its current URL, as on the settings page', async () => {
  const { account, hook } = await stack.customer(answering(404));
  await account.report();
  await hook.entry({ waiting_for: 'retry' });
  const { tab, page } = await open(`?receiver=${hook.id}`);
  const { states, mendedText } = en.health;
  const row = page.locator('li', { hasText: account.id });
  const says = async (state: string, sentence: string) => {
    await row.getByText(state, { exact: true }).waitFor();
    expect(await row.locator('p').innerText()).toContain(sentence);
  };
  await says(states.failing, en.hints.path_not_found[1]);

  const corrected = await stack.endpoint(answering(401));
  await bodyOf(200, account.api.call('PATCH', hook.path, { url: corrected.url }));
  await says(states.untried, 'Attempts failed at its old URL.');
  await bodyOf(202, account.api.post(`${hook.path}/test`));
  await says(states.testFailed, en.hints.signature_rejected[1]);
  corrected.respond = answering(204);
  await bodyOf(202, account.api.post(`${hook.path}/test`));
  await says(states.testPassed, mendedText);
  await tab.audit('mended');
  await hook.disable();
});

test('a POST under way is said to be under way', async () => {
  const { account, hook } = await stack.customer(() => undefined);
  const { tab, search } = await open();
  const { run_id } = await account.report();
  await hook.received(1);
  await search(run_id);
  await tab.sees(t.fates.sending(hook.server.name));
  await hook.disable();
  await hook.server.close();
});

test('the search opens the most specific match in any paste, and only that goes into the address', async () => {
  const [account, server] = [await stack.account('acme'), await stack.endpoint()];
  const hook = await account.connect(server);
  const { run_id, event_id } = await account.report();
  const entry = await hook.entry({ status: 'succeeded' });
  await hook.disable();
  await hold({ account_id: 'only-held' });
  const { tab, page, search } = await open();
  const urls: string[] = [];
  page.on('request', (request) => urls.push(request.url()));

  for (const [pasted, query] of [
    ['nothing arrives for acme.', 'account=acme'],
    [`req=${randomUUID()} run=${run_id}`, `event=${event_id}`],
    ['{"account_id":"acme","password":"hush"}', 'account=acme'],
    [`run ${run_id} never arrived at ${server.url}`, `event=${event_id}`],
    [`\`${server.url.replace('//', '//ann:hush@')}\``, `host=${server.name}`],
    [`${stack.service.url}/console?event=${event_id}`, `event=${event_id}`],
    [`${server.url.replaceAll('/', '\\/')}?token=hush;`, `host=${server.name}`],
    [`delivery ${entry.id} of acme`, `event=${event_id}`],
    ['only-held', 'account=only-held'],
    [`webhook ${hook.id} of acme`, `receiver=${hook.id}`],
  ] as const) {
    await search(pasted);
    await page.waitForURL(`**/console?${query}`);
  }
  await tab.sees(en.health.states.disabled);

  await search('acme or only-held');
  await page.getByRole('link', { name: 'only-held' }).waitFor();
  await page.getByRole('link', { name: 'acme' }).click();
  await page.waitForURL('**/console?account=acme');
  await search('my password is hush');
  await tab.sees(t.search.nothing);
  expect(await page.getByLabel(t.search.label).inputValue()).toBe('my password is hush');
  const unknown = randomUUID();
  await search(`acme says that run ${unknown} is missing`);
  await tab.sees(t.fates.neverReported(unknown));
  await tab.sees(run_id);
  await tab.audit('never-reported');
  expect(tab.complaints).toEqual([]);
  await search('hush '.repeat(2_001));
  await tab.sees(t.search.tooLong);
  expect([page.url(), ...urls, JSON.stringify(stack.logs())].join()).not.toContain('hush');

  await page.goto(`${stack.service.url}/console?account=Acme`);
  await tab.sees(t.search.unknownAccount);
});

test("today's outage is on a phone's first screen, and a dialog outlives a failed refresh", async () => {
  const { account, hook } = await stack.customer(answering(500));
  await account.reportMany(3);
  await hook.entry({ waiting_for: 'retry' });
  await hold({ host: hook.server.name });
  const { tab, page } = await open();
  const row = page.locator('li', { hasText: en.health.waiting('3') });
  const { y } = (await row.boundingBox())!;
  expect(y).toBeLessThan(600);

  await page
    .locator('li', { hasText: `Host: ${hook.server.name}` })
    .getByRole('button')
    .click();
  await tab.sees(t.lift.wouldGo('3'));
  expect(await page.getByRole('dialog').innerText()).toContain(`Host: ${hook.server.name}`);
  await page.getByLabel(t.actorName.label).fill('Ann');
  await page.route(/readyz|holds\?/, (route) => route.abort());
  await tab.sees(t.lost);
  await tab.press(t.lift.action);
  await hook.entry({ waiting_for: 'retry' });
});

test('"Recover for everyone" goes by the service\'s clock, and says what will wait', async () => {
  const { account, hook } = await stack.customer(answering(500));
  await account.report();
  await hook.entry({ waiting_for: 'retry' });
  await hook.disable();
  const heir = await account.connect(await stack.endpoint(answering(500)), { paused: true });
  await bodyOf(202, account.api.post(`${heir.path}/recover`, { from_receiver_id: hook.id }));
  await stack.sql(
    `WITH job AS (DELETE FROM queue WHERE receiver_id = $1)
     UPDATE deliveries SET status = 'cancelled', is_undelivered = true, changed_at = now() WHERE receiver_id = $1`,
    [heir.id],
  );
  const { tab, page } = await open();
  await page.clock.setSystemTime(Date.now() - 3 * 3_600_000);
  await page.reload();
  await tab.press(t.recover.action);
  await tab.sees(t.recover.would('1', '1'));
  await tab.sees(t.recover.waiting('1'));
});

test("during our outage, an account's view says so and calls no receiver healthy", async () => {
  const { account, hook } = await stack.customer();
  await account.report();
  await hook.entry({ status: 'succeeded' });
  const { tab, page } = await open(`?account=${account.id}`);
  await tab.sees(en.health.states.healthy);
  stack.dns.goDown('refused');
  await account.report();
  await tab.sees(t.verdicts.resolver);
  await tab.sees(en.health.waiting('1'));
  expect(await page.getByText(en.health.states.healthy).count()).toBe(0);
});
