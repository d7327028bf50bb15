import type { VNode } from 'preact';
import { api } from '../api.js';
import { formatTime, useTexts } from '../i18n/index.js';
import { usePages } from '../requests.js';
import { Progress } from '../ui/notice.js';

/** Who changed a receiver, newest first. */
export function AuditLog({ receiverId }: { receiverId: string }): VNode {
  const t = useTexts().audit;
  const labels: Partial<Record<string, string>> = t.fields;
  const entries = usePages(['audit', receiverId], (cursor) => api.auditLog(receiverId, cursor));

  return (
    <>
      <Progress of={entries} />
      {entries.data?.length === 0 && <p class="muted">{t.empty}</p>}
      <ul class="stack">
        {entries.data?.map(({ at, action, actor, fields }, index) => (
          <li key={index} class="spread">
            <span>
              {t.actions[action]}{' '}
              <span class="muted">{fields.flatMap((field) => labels[field] ?? []).join(', ')}</span>
            </span>
            <span class="small muted">
              {[actor.name, t.actors[actor.type], formatTime(at, 'second')].filter(Boolean).join(' · ')}
            </span>
          </li>
        ))}
      </ul>
      {entries.loadMore && <button onClick={entries.loadMore}>{t.more}</button>}
    </>
  );
}
