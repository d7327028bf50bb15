import type { VNode } from 'preact';
import { api } from '../api.js';
import { describeChange } from '../audit.js';
import { formatTime, useTexts } from '../i18n/index.js';
import { usePages } from '../requests.js';
import { Progress } from '../ui/notice.js';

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
            <span>{describeChange({ action, fields }, t.actions[action], t).filter(Boolean).join(': ')}</span>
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
