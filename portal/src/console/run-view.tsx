import type { VNode } from 'preact';
import { formatTime, useTexts } from '../i18n/index.js';
import { StateBadge } from '../ui/badges.js';
import { Copyable } from '../ui/copyable.js';
import { Facts } from '../ui/facts.js';
import { Heading } from '../ui/heading.js';
import { Notice, Progress } from '../ui/notice.js';
import { TypeName } from '../ui/type-name.js';
import { api, type Trace } from './api.js';
import { sentenceOf } from './fate.js';
import { useLive } from './live.js';
import { useConsoleTexts } from './texts/index.js';
import { ViewLink } from './view.js';

export function RunList({ runs }: { runs: Trace[] }): VNode {
  const t = useConsoleTexts().runs;
  return (
    <ul class="items">
      {runs.map((run) => (
        <li key={run.event_id}>
          <div class="spread">
            <ViewLink to={{ event: run.event_id }}>
              <code>{run.run_id ?? run.event_id}</code>
            </ViewLink>
            <div class="row">
              {run.receivers.map(
                ({ receiver_id, state }) =>
                  state !== 'skipped' && <StateBadge key={receiver_id} state={state} />,
              )}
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
  const [texts, t] = [useTexts(), useConsoleTexts()];
  const { journal, account, delivery } = texts;
  return (
    <>
      <div class="card">
        <Facts
          items={[
            [account, <ViewLink to={{ account: trace.account_id }}>{trace.account_id}</ViewLink>],
            [
              journal.event,
              trace.event_type && (
                <code>
                  <TypeName name={trace.event_type} />
                </code>
              ),
            ],
            [journal.runId, trace.run_id && <code>{trace.run_id}</code>],
            [journal.eventId, <code>{trace.event_id}</code>],
            [t.runs.accepted, formatTime(trace.accepted_at, 'second')],
          ]}
        />
      </div>
      {trace.erased && <Notice tone="neutral">{delivery.erased}</Notice>}
      {trace.receivers.map((fate) => {
        const workflow = trace.deliveries.find(({ id }) => id === fate.delivery_id)?.temporal_url;
        return (
          <section key={fate.receiver_id} class="card stack">
            <div class="spread">
              <h2>
                <ViewLink to={{ receiver: fate.receiver_id }}>{fate.host}</ViewLink>
              </h2>
              <StateBadge state={fate.state} />
            </div>
            <Copyable text={sentenceOf(fate, texts, t)} kind="sentence" />
            {workflow && (
              <a href={workflow} target="_blank" rel="noreferrer">
                {t.runs.workflow}
              </a>
            )}
          </section>
        );
      })}
      {!trace.erased && trace.receivers.length === 0 && (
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
      {found.data && (trace ? <Run trace={trace} /> : <Notice tone="neutral">{t.runs.gone}</Notice>)}
    </>
  );
}
