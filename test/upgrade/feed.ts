import { expect } from '@jest/globals';
import type { Account } from '../support/account.js';
import { bodyOf } from '../support/api.js';
import { eventually } from '../support/wait.js';

/** Waits until the account's feed, read from `after` or from its start, has just these events, once each. */
export function expectFeed(account: Account, eventIds: string[], after?: string): Promise<void> {
  return eventually(async () => {
    const ids: string[] = [];
    for (let page: any = { next_cursor: after, has_more: true }; page.has_more;) {
      const from = page.next_cursor ? `?after=${page.next_cursor}` : '';
      page = await bodyOf(200, account.api.get(`/v1/events${from}`));
      ids.push(...page.data.map(({ id }: any) => id));
    }
    expect(ids.sort()).toEqual(eventIds.toSorted());
  });
}
