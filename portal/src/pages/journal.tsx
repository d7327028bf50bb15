import type { VNode } from 'preact';
import { api, type Entry } from '../api.js';
import { nextAttemptOf } from '../delivery.js';
import { formatTime, useTexts } from '../i18n/index.js';
import { place } from '../place.js';
import { useResource } from '../requests.js';
import { StatusBadge } from '../ui/badges.js';
import { useFocusAfter } from '../ui/focus.js';
import { Link } from '../ui/link.js';
import { Progress } from '../ui/notice.js';
import { JournalFilters } from './journal-filters.js';

const PAGE = 20;

function Row({ entry, maxAttempts }: { entry: Entry; maxAttempts: number | undefined }): VNode {
  const texts = useTexts();
  const t = texts.journal;
  const most = entry.trigger === 'test' || entry.event_type === 'webhook.test' ? 1 : maxAttempts;
  const details = [
    [t.run, <code>{entry.run_id.slice(0, 8)}</code>],
    [t.attempts, most ? t.outOf(entry.attempts, most) : entry.attempts],
    [t.code, entry.http_status],
    [t.created, formatTime(entry.created_at, 'second')],
    [t.next, nextAttemptOf(entry, texts)],
  ] as const;
  return (
    <tr>
      <td>
        <Link to={{ ...place.value, delivery: entry.id }}>{entry.event_type}</Link>{' '}
        {entry.event_type !== 'webhook.test' && <span class="small muted">{t.triggers[entry.trigger]}</span>}
      </td>
      <td>
        <StatusBadge status={entry.status} />{' '}
        {entry.redelivered_as && <span class="small muted">{t.sentAgain}</span>}
      </td>
      {details.map(([label, value]) => (
        <td key={label} data-label={label} class={value === null ? 'blank' : undefined}>
          {value ?? '—'}
        </td>
      ))}
    </tr>
  );
}

export function Journal({
  receiverId,
  maxAttempts,
}: {
  receiverId: string;
  maxAttempts: number | undefined;
}): VNode {
  const t = useTexts().journal;
  const here = place.use();
  const { status = '', run_id = '', event_id = '', offset = '' } = here;
  const query = { status, run_id, event_id, offset, limit: String(PAGE) };
  const key = JSON.stringify(query);
  const heading = useFocusAfter(key);
  const journal = useResource(
    key,
    () => api.journal(receiverId, query),
    () => 2_000,
  );
  const page = journal.data;
  const hasBadId = journal.error?.errors.some(({ field }) => field.endsWith('_id'));

  return (
    <section class="card stack">
      <h2 ref={heading} tabIndex={-1}>
        {t.title}
      </h2>
      <JournalFilters error={journal.error} />
      {!hasBadId && <Progress of={journal} />}
      {page?.data.length === 0 && (
        <p class="muted nothing">{status || run_id || event_id || offset ? t.noMatch : t.empty}</p>
      )}
      {page && page.data.length > 0 && (
        <table>
          <thead>
            <tr>
              {[t.event, t.status, t.run, t.attempts, t.code, t.created, t.next].map((name) => (
                <th key={name} scope="col">
                  {name}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {page.data.map((entry) => (
              <Row key={entry.id} entry={entry} maxAttempts={maxAttempts} />
            ))}
          </tbody>
        </table>
      )}
      {page && (page.offset > 0 || page.has_more) && (
        <nav class="spread" aria-label={t.pages}>
          <span>
            {page.offset > 0 && (
              <Link to={{ ...here, offset: page.offset > PAGE ? String(page.offset - PAGE) : '' }}>
                ← {t.newer}
              </Link>
            )}
          </span>
          {page.has_more && <Link to={{ ...here, offset: String(page.offset + PAGE) }}>{t.older} →</Link>}
        </nav>
      )}
    </section>
  );
}
