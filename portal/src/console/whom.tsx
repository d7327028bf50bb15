import type { VNode } from 'preact';
import type { Hold } from './api.js';
import { useConsoleTexts } from './texts/index.js';
import { ViewLink } from './view.js';

/** A link to the account or the host that something concerns. With neither, it concerns everyone. */
export function Whom({ account_id, host }: Pick<Hold, 'account_id' | 'host'>): VNode {
  const t = useConsoleTexts().hold;
  if (account_id)
    return <ViewLink to={{ account: account_id }}>{`${t.scopes.account_id}: ${account_id}`}</ViewLink>;
  return host ? (
    <ViewLink to={{ host }}>{`${t.scopes.host}: ${host}`}</ViewLink>
  ) : (
    <strong>{t.scopes.all}</strong>
  );
}
