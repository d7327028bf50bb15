import type { VNode } from 'preact';
import { formatTime, useTexts } from '../i18n/index.js';
import { StatusBadge } from '../ui/badges.js';
import { Copyable } from '../ui/copyable.js';
import { Facts } from '../ui/facts.js';
import { Heading } from '../ui/heading.js';
import { Notice, Progress } from '../ui/notice.js';
import { api, type Trace } from './api.js';
import { fateOf } from './fate.js';
import { useLive } from './live.js';
import { useConsoleTexts } from './texts/index.js';
import { ViewLink } from './view.js';

function useFates(): (trace: Trace) => ReturnType<typeof fateOf>[] {
  const texts = [useTexts(), useConsoleTexts()] as const;
  return ({ deliveries }) =>
    [...new Set(deliveries.map(({ receiver_id }) => receiver_id))].map((id) =>
      fateOf(
        deliveries.filter(({ receiver_id }) => receiver_id === id),
        ...texts,
      ),
    );
}

export function RunList({ runs }: { runs: Trace[] }): VNode {
  const [t, fatesOf] = [useConsoleTexts().runs, useFates()];
  return (
    <ul class="items">
      {runs.map((run) => (
        <li key={run.event_id}>
          <div class="spread">
            <ViewLink to={{ event: run.event_id }}>
              <code>{run.run_id ?? run.event_id}</code>
            </ViewLink>
            <div class="row">
              {fatesOf(run).map(({ entry }) => (
                <StatusBadge key={entry.id} status={entry.status} />
              ))}
              {run.deliveries.length === 0 && <span class="badge neutral">{t.toNoOne}</span>}
            </div>
          </div>
          <p class="small muted">
            {[run.account_id, run.event_type, formatTime(run.accepted_at, 'second')]
              .filter(Boolean)
              .join(' · ')}
          </p>
        </li>
      ))}
    </ul>
  );
}

function Run({ trace }: { trace: Trace }): VNode {
  const [{ journal, account, delivery }, t] = [useTexts(), useConsoleTexts()];
  const fates = useFates()(trace);
  return (
    <>
      <div class="card">
        <Facts
          items={[
            [account, <ViewLink to={{ account: trace.account_id }}>{trace.account_id}</ViewLink>],
            [journal.event, trace.event_type && <code>{trace.event_type}</code>],
            [journal.runId, trace.run_id && <code>{trace.run_id}</code>],
            [journal.eventId, <code>{trace.event_id}</code>],
            [t.runs.accepted, formatTime(trace.accepted_at, 'second')],
          ]}
        />
      </div>
      {trace.erased && <Notice tone="neutral">{delivery.erased}</Notice>}
      {fates.map(({ entry, sentence }) => (
        <section key={entry.receiver_id} class="card stack">
          <div class="spread">
            <h2>{entry.host}</h2>
            <StatusBadge status={entry.status} />
          </div>
          <Copyable text={sentence} kind="sentence" />
          {entry.temporal_url && (
            <a href={entry.temporal_url} target="_blank" rel="noreferrer">
              {t.runs.workflow}
            </a>
          )}
        </section>
      ))}
      {trace.skipped.map(({ receiver_id, host, reason }) => (
        <section key={receiver_id} class="card stack">
          <h2>{host}</h2>
          <Copyable text={`${t.fates.skipped(host)} ${t.fates.because[reason]}`} kind="sentence" />
        </section>
      ))}
      {!trace.erased && fates.length + trace.skipped.length === 0 && (
        <Copyable text={t.fates.noReceiver} kind="sentence" />
      )}
    </>
  );
}

export function RunView({ eventId }: { eventId: string }): VNode {
  const t = useConsoleTexts();
  const found = useLive(['event', eventId], () => api.runs({ event_id: eventId }));
  const trace = found.data?.data[0];
  return (
    <>
      <Heading>{t.runs.one}</Heading>
      <Progress of={found} />
      {found.data &&
        (trace ? <Run trace={trace} /> : <Notice tone="neutral">{t.search.nothing(eventId)}</Notice>)}
    </>
  );
}
