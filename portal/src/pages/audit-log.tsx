import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { api } from '../api.js';
import { formatTime, useTexts } from '../i18n/index.js';
import { useResource } from '../requests.js';
import { Progress } from '../ui/notice.js';

/** One page of who changed a receiver, and the next ones when they are asked for. */
export function AuditLog({ receiverId, cursor = '' }: { receiverId: string; cursor?: string }): VNode {
  const t = useTexts().audit;
  const labels: Partial<Record<string, string>> = t.fields;
  const page = useResource(['audit', receiverId, cursor], () => api.auditLog(receiverId, cursor));
  const [showsMore, setShowsMore] = useState(false);
  const next = page.data?.next_cursor;

  return (
    <>
      <Progress of={page} />
      {page.data?.data.length === 0 && <p class="muted">{t.empty}</p>}
      <ul class="stack">
        {page.data?.data.map(({ at, action, actor, fields }, index) => (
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
      {next &&
        (showsMore ? (
          <AuditLog receiverId={receiverId} cursor={next} />
        ) : (
          <button onClick={() => setShowsMore(true)}>{t.more}</button>
        ))}
    </>
  );
}
