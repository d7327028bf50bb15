/** What the settings page says of events that were missed. */
import { expect, test } from '@jest/globals';
import { en } from '../../portal/src/i18n/en.js';
import { bodyOf } from '../support/api.js';
import { answering } from '../support/stack.js';
import { usePage } from './page-rig.js';

const { stack, visit } = usePage();

/** A customer whose receiver has answered 404 to every attempt of these events. */
async function missing(count: number) {
  const { account, hook } = await stack.customer(answering(404));
  await account.reportMany(count);
  await hook.holds(count, 'status=failed');
  return { account, hook };
}

test('the banner says why, and a recovery says beforehand what automatic recovery will add', async () => {
  const customer = await missing(3);
  const { account, hook } = customer;
  await bodyOf(200, account.api.post(`${hook.path}/pause`));
  await bodyOf(200, account.api.call('PATCH', hook.path, { auto_recover: true }));
  await stack.sql(`UPDATE receiver_health SET probe_at = now() + interval '1 hour' WHERE receiver_id = $1`, [
    hook.id,
  ]);
  await stack.sql(
    `UPDATE deliveries SET created_at = created_at - interval '2 days' WHERE id <> $1 AND receiver_id = $2`,
    [(await hook.journal())[0].id, hook.id],
  );
  const tab = await visit(customer);
  await tab.sees(en.hints.path_not_found[1]);
  await tab.press(en.recover.action);
  await tab.page.getByLabel(en.recover.period, { exact: true }).selectOption('day');
  await tab.sees(en.recover.willSend('1'));
  await tab.sees(en.recover.willFollow('2'));
  await tab.press(en.cancel);

  // The pause keeps the trial pending.
  await stack.sql('UPDATE receiver_health SET probe_at = now() WHERE receiver_id = $1', [hook.id]);
  await tab.sees(en.health.recovering('1'));
  await tab.sees(en.health.undeliveredText('3'));
  expect(await tab.page.getByText(en.health.recoveryGivenUp).count()).toBe(0);
  expect(tab.complaints).toEqual([]);
});

test('a disabled receiver counts and lists only what has not reached its replacement', async () => {
  const customer = await missing(2);
  const { account, hook } = customer;
  const heir = await account.connect(await stack.endpoint());
  await account.report();
  await hook.holds(3, 'status=failed');
  await hook.disable();
  const tab = await visit(customer);
  await tab.sees(en.health.undeliveredText('2'));
  await tab.sees(en.journal.sequels.taken_over);
  await tab.page.getByRole('link', { name: en.health.showThem }).click();
  await tab.page.getByText(en.journal.sequels.taken_over).waitFor({ state: 'detached' });
  await tab.page.locator('tbody tr').nth(1).waitFor();
  expect(await tab.page.locator('tbody tr').count()).toBe(2);

  await bodyOf(202, account.api.post(`${heir.path}/recover`, { from_receiver_id: hook.id }));
  await tab.sees(en.health.takenOver);
  await tab.sees(en.journal.noMatch);
});
