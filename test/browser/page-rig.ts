import type { BrowserContextOptions } from 'playwright-core';
import { en } from '../../portal/src/i18n/en.js';
import { ru } from '../../portal/src/i18n/ru.js';
import type { Account, Hook } from '../support/account.js';
import { useBrowser } from './browser.js';
import { usePageService } from './page-service.js';

export const LOOKS = [
  ['en-desktop-light', en, { locale: 'en-GB', colorScheme: 'light', viewport: { width: 1180, height: 800 } }],
  ['ru-phone-dark', ru, { locale: 'ru-RU', colorScheme: 'dark', viewport: { width: 360, height: 740 } }],
] as const;

/** A service and a Chromium for one file of tests. */
export function usePage() {
  const openTab = useBrowser();
  const { stack, started, linkFor } = usePageService();
  const newTab = (name = 'en', look: BrowserContextOptions = { locale: 'en', timezoneId: 'UTC' }) =>
    openTab(name, look);

  /** A new tab on a receiver's page. */
  async function visit(
    { account, hook }: { account: Account; hook: Hook },
    ...look: Parameters<typeof newTab>
  ) {
    const tab = await newTab(...look);
    await tab.page.goto((await linkFor(account)).replace('#', `?receiver=${hook.id}#`));
    await tab.sees(hook.server.url);
    return tab;
  }

  /** As if a receiver's `Retry-After` had run out, which a test event waits for like any other. */
  const forgetThrottles = () => stack.sql('DELETE FROM throttles');
  return { stack, started, linkFor, newTab, visit, forgetThrottles };
}
