import type { RefObject, VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { api, type Entry, type Receiver } from '../api.js';
import { nextAttemptOf, sequelOf } from '../delivery.js';
import { formatTime, useTexts } from '../i18n/index.js';
import { IS_EMBEDDED } from '../look.js';
import { type Place, place } from '../place.js';
import { refresh, useResource } from '../requests.js';
import { StatusBadge } from '../ui/badges.js';
import { Link } from '../ui/link.js';
import { Progress } from '../ui/notice.js';
import { TypeName } from '../ui/type-name.js';
import { JournalFilters } from './journal-filters.js';

const PAGE = 20;
const UUID_LENGTH = 36;

function Row({ entry, receiver }: { entry: Entry; receiver: Receiver }): VNode {
  const texts = useTexts();
  const t = texts.journal;
  const details = [
    [t.run, entry.run_id && <code>{entry.run_id.slice(0, 8)}</code>],
    [t.attempts, t.outOf(entry.attempts, entry.max_attempts)],
    [t.code, entry.http_status],
    [t.created, formatTime(entry.created_at, 'second')],
    [t.next, nextAttemptOf(entry, receiver, texts)],
  ] as const;
  return (
    <tr>
      <td>
        <Link to={{ ...place.value, delivery: entry.id }}>
          <TypeName name={entry.event_type} />
        </Link>{' '}
        {entry.event_type !== 'webhook.test' && <span class="small muted">{t.triggers[entry.trigger]}</span>}
      </td>
      <td>
        <StatusBadge status={entry.status} /> <span class="small muted">{sequelOf(entry, texts)}</span>{' '}
        {entry.erased && <span class="small muted">{t.erased}</span>}
      </td>
      {details.map(([label, value]) => (
        <td key={label} data-label={label} class={value === null ? 'blank' : undefined}>
          {value ?? '—'}
        </td>
      ))}
    </tr>
  );
}

function queryOf({ status = '', run_id = '', event_id = '', pages = '' }: Place): Record<string, string> {
  return {
    ...(status === 'undelivered' ? { undelivered: 'true' } : { status }),
    [run_id.length < UUID_LENGTH ? 'run_id_prefix' : 'run_id']: run_id,
    event_id,
    cursor: pages.split(',').at(-1) ?? '',
    limit: String(PAGE),
  };
}

/** Both links stay in place, so that paging does not move the focus. */
function Pager({ next }: { next: string | null }): VNode {
  const t = useTexts().journal;
  const here = place.value;
  const cursors = here.pages ? here.pages.split(',') : [];
  return (
    <nav class="spread" aria-label={t.pages}>
      <Link to={cursors.length > 0 && { ...here, pages: cursors.slice(0, -1).join() }}>← {t.newer}</Link>
      <Link to={next !== null && !cursors.includes(next) && { ...here, pages: [...cursors, next].join() }}>
        {t.older} →
      </Link>
    </nav>
  );
}

/** Scrolls to the results when the query changes. On a phone, they are far from the filters and the pager. */
function useResultsInView(query: string): RefObject<HTMLDivElement | null> {
  const [start, shown] = [useRef<HTMLDivElement>(null), useRef(query)];
  useEffect(() => {
    const top = start.current?.getBoundingClientRect().top ?? 0;
    if (shown.current !== query && (top < 0 || top > innerHeight * 0.75 || IS_EMBEDDED))
      start.current?.scrollIntoView({ block: 'center' });
    shown.current = query;
  }, [query]);
  return start;
}

export function Journal({ receiver }: { receiver: Receiver }): VNode {
  const t = useTexts().journal;
  const { status, run_id, event_id, pages } = place.value;
  const query = queryOf(place.value);
  const journal = useResource(['journal', receiver.id, query], () => api.journal(receiver.id, query), {
    everyMs: 2_000,
    series: [status, run_id, event_id].join(),
  });
  const page = journal.data;
  const hasBadId = journal.error?.errors.some(({ field }) => field.includes('_id'));
  // Refresh the chart, the badges and the times, so that they never lag behind the journal.
  useEffect(() => ['stats', 'receiver'].forEach((name) => refresh(name)), [page]);
  const results = useResultsInView(JSON.stringify(query));

  return (
    <section class="card stack">
      <h2>{t.title}</h2>
      <JournalFilters error={journal.error} />
      <div ref={results} class="anchor" />
      {!hasBadId && <Progress of={journal} />}
      {page?.data.length === 0 && (
        <p class="muted nothing">{status || run_id || event_id || pages ? t.noMatch : t.empty}</p>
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
              <Row key={entry.id} entry={entry} receiver={receiver} />
            ))}
          </tbody>
        </table>
      )}
      {page && (pages || page.has_more) && <Pager next={page.next_cursor} />}
    </section>
  );
}
