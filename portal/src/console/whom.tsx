import type { VNode } from 'preact';
import type { Hold } from './api.js';
import type { ConsoleTexts } from './texts/en.js';
import { useConsoleTexts } from './texts/index.js';
import { ViewLink } from './view.js';

type Concerned = Pick<Hold, 'account_id' | 'host'>;

/** With neither an account nor a host, something concerns everyone. */
export function nameOfTarget({ account_id, host }: Concerned, { hold: { scopes } }: ConsoleTexts): string {
  if (account_id) return `${scopes.account_id}: ${account_id}`;
  return host ? `${scopes.host}: ${host}` : scopes.all;
}

/** A link to the account or the host that something concerns. */
export function Whom({ account_id, host }: Concerned): VNode {
  const name = nameOfTarget({ account_id, host }, useConsoleTexts());
  const to = account_id ? { account: account_id } : host && { host };
  return to ? <ViewLink to={to}>{name}</ViewLink> : <strong>{name}</strong>;
}
