import type { VNode } from 'preact';
import { describeChange } from '../audit.js';
import { formatTime, useTexts } from '../i18n/index.js';
import { usePages } from '../requests.js';
import { SelectField } from '../ui/field.js';
import { Heading } from '../ui/heading.js';
import { Progress } from '../ui/notice.js';
import { api, type AuditEntry } from './api.js';
import { EVERY_MS } from './live.js';
import { useConsoleTexts } from './texts/index.js';
import { show } from './view.js';
import { Whom } from './whom.js';

function Item({ entry }: { entry: AuditEntry }): VNode {
  const t = useConsoleTexts().audit;
  const { at, action, actor, account_id, host, subject_id, reason } = entry;
  // A platform actor has no token id if it used the command line, or if the entry is older than token ids.
  const withoutId = actor.type === 'platform' ? t.platform : t.actors[actor.type];
  const [happened, changed] = describeChange(entry, t.actions[action], useTexts().audit);
  const credential = actor.id ? `${t.actors[actor.type]} ${actor.id}` : withoutId;
  return (
    <li>
      <div class="spread">
        <span>
          <strong>{happened}</strong>
          {changed && `: ${changed}`}
        </span>
        <time class="small muted" dateTime={at}>
          {formatTime(at, 'second')}
        </time>
      </div>
      {(account_id !== null || action.startsWith('hold.')) && (
        <p>
          <Whom account_id={account_id} host={host} />
        </p>
      )}
      {reason && <p>{t.reason(reason)}</p>}
      <div class="spread small muted">
        <span>
          {actor.name && (
            <>
              <bdi>{actor.name}</bdi> ·{' '}
            </>
          )}
          {credential}
        </span>
        {subject_id && <code>{subject_id}</code>}
      </div>
    </li>
  );
}

function Entries({ filter }: { filter: Partial<Record<'account_id' | 'action', string>> }): VNode {
  const t = useTexts().audit;
  const entries = usePages(['audit', filter], (cursor) => api.auditLog({ ...filter, cursor }), EVERY_MS);
  return (
    <>
      <Progress of={entries} />
      {entries.data?.length === 0 && <p class="muted">{t.empty}</p>}
      {Boolean(entries.data?.length) && (
        <ul class="items">
          {entries.data?.map((entry, index) => (
            <Item key={index} entry={entry} />
          ))}
        </ul>
      )}
      {entries.loadMore && <button onClick={entries.loadMore}>{t.more}</button>}
    </>
  );
}

/** The changes in all accounts. `action` is one action's name, or `all`. */
export function AuditView({ action }: { action: string }): VNode {
  const t = useConsoleTexts().audit;
  const isKnown = Object.hasOwn(t.actions, action);
  return (
    <>
      <Heading>{t.title}</Heading>
      <section class="card stack">
        <SelectField
          label={t.action}
          value={isKnown ? action : 'all'}
          onChange={(audit) => show({ audit })}
          options={{ all: t.all, ...t.actions }}
        />
        <Entries filter={isKnown ? { action } : {}} />
      </section>
    </>
  );
}

export function AccountAuditLog({ id }: { id: string }): VNode {
  return (
    <section class="card stack">
      <h2>{useConsoleTexts().audit.ofAccount}</h2>
      <Entries filter={{ account_id: id }} />
    </section>
  );
}
