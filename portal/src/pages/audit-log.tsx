import type { VNode } from 'preact';
import { api, type AuditEntry } from '../api.js';
import type { Texts } from '../i18n/en.js';
import { formatTime, useTexts } from '../i18n/index.js';
import { usePages } from '../requests.js';
import { Progress } from '../ui/notice.js';

function summaryOf({ action, fields }: Pick<AuditEntry, 'action' | 'fields'>, t: Texts['audit']): string {
  // The log has the same entry for a new pause with an end as for a change of that end.
  if (fields.includes('paused_until')) return t.pausedWithEnd;
  const labels: Partial<Record<string, string>> = t.fields;
  const changed = action === 'receiver.secret_rotated' ? [] : fields.flatMap((field) => labels[field] ?? []);
  return [t.actions[action], changed.join(', ')].filter(Boolean).join(': ');
}

/** Who changed a receiver, newest first. */
export function AuditLog({ receiverId }: { receiverId: string }): VNode {
  const t = useTexts().audit;
  const entries = usePages(['audit', receiverId], (cursor) => api.auditLog(receiverId, cursor), 5_000);

  return (
    <>
      <Progress of={entries} />
      {entries.data?.length === 0 && <p class="muted">{t.empty}</p>}
      <ul class="stack">
        {entries.data?.map(({ at, action, actor, fields }, index) => (
          <li key={index} class="spread">
            <span>{summaryOf({ action, fields }, t)}</span>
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
