import type { VNode } from 'preact';
import { formatNumber } from '../i18n/index.js';
import { Chart } from '../ui/chart.js';
import { Facts } from '../ui/facts.js';
import { Heading } from '../ui/heading.js';
import { Notice } from '../ui/notice.js';
import { ActionButton, HoldDialog } from './actions.js';
import { api, type Readiness, type Status } from './api.js';
import { Failing, useFailing } from './failing.js';
import { Holds } from './holds.js';
import { useLive } from './live.js';
import { Section } from './section.js';
import { useConsoleTexts } from './texts/index.js';
import { useVerdict } from './verdict.js';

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

export function NowView(): VNode {
  const t = useConsoleTexts();
  const ready = useLive(['readiness'], () => api.readiness());
  const status = useLive(['status'], () => api.status());
  const hours = useLive(['hours'], () => api.hours());
  const failing = useFailing();
  const listed = failing.data?.has_more === false ? failing.data.data.length : undefined;
  const [tone, sentence] = useVerdict(listed) ?? [
    'neutral',
    status.error ? t.verdicts.unknown : t.verdicts.looking,
  ];
  const hold = <ActionButton label={t.hold.action} dialog={(close) => <HoldDialog onClose={close} />} />;

  return (
    <>
      <div class="verdict" role="status">
        <Notice tone={tone}>
          <Heading>{sentence}</Heading>
        </Notice>
      </div>
      <Failing failing={failing} />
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
    </>
  );
}
