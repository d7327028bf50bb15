import type { VNode } from 'preact';
import { formatNumber } from '../i18n/index.js';
import { Chart } from '../ui/chart.js';
import { Facts } from '../ui/facts.js';
import { Heading } from '../ui/heading.js';
import { Notice } from '../ui/notice.js';
import { ActionButton, HoldDialog, RecoverDialog } from './actions.js';
import { api, type Readiness, type Receiver, type Status } from './api.js';
import { Holds } from './holds.js';
import { useLive } from './live.js';
import { ReceiverList } from './receiver-list.js';
import { Section } from './section.js';
import { useConsoleTexts } from './texts/index.js';
import { verdictOf } from './verdict.js';

function Dependencies({ ready, senders }: { ready: Readiness; senders?: Status['senders'] }): VNode {
  const t = useConsoleTexts().dependencies;
  const state = (isUp: boolean): VNode => (
    <span class={`badge ${isUp ? 'good' : 'bad'}`}>{isUp ? t.up : t.down}</span>
  );
  const hasSenders = senders && senders.running > 0;
  return (
    <Facts
      items={[
        ['PostgreSQL', state(ready.postgres === 'up')],
        ['Temporal', state(ready.temporal === 'up')],
        ['DNS', hasSenders && state(senders.without_resolver === 0)],
        [t.egress, hasSenders && state(senders.without_way_out === 0)],
        [t.senders, senders && formatNumber(senders.running)],
      ]}
    />
  );
}

function Backlog({ status }: { status: Status }): VNode {
  const t = useConsoleTexts().backlog;
  const names = [
    'due',
    'oldest_due_seconds',
    'oldest_unsent_seconds',
    'sending',
    'waiting_retry',
    'held',
  ] as const;
  return <Facts items={names.map((name) => [t[name], formatNumber(status[name])])} />;
}

const worstFirst = (a: Receiver, b: Receiver): number =>
  b.undelivered - a.undelivered || String(a.failing_since).localeCompare(String(b.failing_since));

export function NowView(): VNode {
  const t = useConsoleTexts();
  const ready = useLive(['readiness'], () => api.readiness());
  const status = useLive(['status'], () => api.status());
  const hours = useLive(['hours'], () => api.hours());
  const failing = useLive(['failing'], () => api.receivers({ failing: 'true', limit: '200' }));
  const isAllHeld = useLive(['holds'], () => api.holds()).data?.data.some(({ all }) => all) === true;
  const [tone, sentence] = (ready.data && verdictOf(ready.data, status.data, isAllHeld, t)) ?? [
    'neutral',
    status.error ? t.verdicts.unknown : t.verdicts.looking,
  ];
  const recover = (
    <ActionButton label={t.recover.action} dialog={(close) => <RecoverDialog onClose={close} />} />
  );
  const hold = <ActionButton label={t.hold.action} dialog={(close) => <HoldDialog onClose={close} />} />;

  return (
    <>
      <div class="verdict" role="status">
        <Notice tone={tone}>
          <Heading>{sentence}</Heading>
        </Notice>
      </div>
      <div class="columns">
        <Section title={t.dependencies.title} of={ready}>
          {(data) => <Dependencies ready={data} senders={status.data?.senders} />}
        </Section>
        <Section title={t.backlog.title} of={status}>
          {(data) => <Backlog status={data} />}
        </Section>
        <Section title={t.chart} of={hours}>
          {({ data }) => (
            <>
              <Chart title={t.chart} hours={data} hasAxis />
              {status.data && <p class="small muted">{t.lastHour(status.data.last_hour)}</p>}
            </>
          )}
        </Section>
      </div>
      <Holds action={hold} />
      <Section title={t.failing.title} of={failing} action={recover}>
        {(page) => (
          <ReceiverList page={{ ...page, data: page.data.toSorted(worstFirst) }} empty={t.failing.none} />
        )}
      </Section>
    </>
  );
}
