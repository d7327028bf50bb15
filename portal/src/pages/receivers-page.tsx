import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { api, type Receiver } from '../api.js';
import { ReceiverDialog } from '../dialogs/receiver-dialog.js';
import { useTexts } from '../i18n/index.js';
import { useResource } from '../requests.js';
import { HealthBadge } from '../ui/badges.js';
import { Chart } from '../ui/chart.js';
import { Heading } from '../ui/heading.js';
import { Link } from '../ui/link.js';
import { Progress } from '../ui/notice.js';
import { VerifyGuide } from './verify-guide.js';

function LastDay({ id }: { id: string }): VNode {
  return (
    <Chart
      stats={
        useResource(
          id,
          () => api.stats(id),
          () => 60_000,
        ).data
      }
    />
  );
}

function ReceiverList({ receivers }: { receivers: Receiver[] }): VNode {
  return (
    <ul class="card receivers">
      {receivers.map((receiver) => (
        <li key={receiver.id}>
          <div class="identity">
            <Link to={{ receiver: receiver.id }}>
              <span class="clamped">{receiver.url}</span>
            </Link>
            <div class="row">
              <HealthBadge receiver={receiver} />
              <span class="muted clipped">{receiver.description}</span>
            </div>
          </div>
          {!receiver.disabled_at && <LastDay id={receiver.id} />}
        </li>
      ))}
    </ul>
  );
}

function EmptyState(): VNode {
  const t = useTexts();
  return (
    <section class="card stack empty">
      <h2>{t.list.emptyTitle}</h2>
      <p class="muted">{t.list.emptyText}</p>
      <ul class="columns">
        {Object.entries(t.events).map(([type, meaning]) => (
          <li key={type}>
            <code>{type}</code>
            <p class="small muted">{meaning}</p>
          </li>
        ))}
      </ul>
      <p class="muted">{t.list.notRetroactive}</p>
    </section>
  );
}

export function ReceiversPage(): VNode {
  const t = useTexts();
  const receivers = useResource(
    'receivers',
    () => api.receivers(),
    () => 10_000,
  );
  const [isAdding, setIsAdding] = useState(false);
  const active = receivers.data?.filter(({ status }) => status === 'active');
  const disabled = receivers.data?.filter(({ status }) => status === 'disabled') ?? [];

  return (
    <>
      <div class="spread">
        <div>
          <Heading>{t.title}</Heading>
          <p class="muted">{t.lead}</p>
        </div>
        <button class="primary" onClick={() => setIsAdding(true)}>
          {t.list.add}
        </button>
      </div>
      <Progress of={receivers} />
      {active && (active.length > 0 ? <ReceiverList receivers={active} /> : <EmptyState />)}
      {disabled.length > 0 && (
        <section class="stack">
          <h2>{t.list.disabled}</h2>
          <ReceiverList receivers={disabled} />
        </section>
      )}
      <VerifyGuide />
      {isAdding && <ReceiverDialog onClose={() => setIsAdding(false)} />}
    </>
  );
}
