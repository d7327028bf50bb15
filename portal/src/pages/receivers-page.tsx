import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { api, type Receiver } from '../api.js';
import { isChat } from '../chats.js';
import { ReceiverDialog } from '../dialogs/receiver-dialog.js';
import { meaningOf, useEventTypes } from '../event-types.js';
import { hoursOf, useStats } from '../health.js';
import { useTexts } from '../i18n/index.js';
import { useResource } from '../requests.js';
import { mayChange } from '../session.js';
import { ReceiverBadges } from '../ui/badges.js';
import { Chart } from '../ui/chart.js';
import { Heading } from '../ui/heading.js';
import { Link } from '../ui/link.js';
import { Progress } from '../ui/notice.js';
import { TypeName } from '../ui/type-name.js';
import { TypeNotes } from '../ui/type-notes.js';
import { nameOf } from '../urls.js';
import { VerifyGuide } from './verify-guide.js';

function Item({ receiver }: { receiver: Receiver }): VNode {
  const {
    chart: { title },
    health,
  } = useTexts();
  const { data: stats, error } = useStats(receiver.id, receiver.disabled_at ? 'never' : 15_000);
  return (
    <li>
      <div class="identity">
        <Link to={{ receiver: receiver.id }}>
          <span class="clamped">{nameOf(receiver)}</span>
        </Link>
        <div class="row">
          <ReceiverBadges receiver={receiver} stats={stats} />
          {error && <span class="badge neutral">{health.unknown}</span>}
          <span class="muted clipped">{receiver.description}</span>
        </div>
      </div>
      {!receiver.disabled_at && <Chart title={title} hours={hoursOf(stats)} />}
    </li>
  );
}

function ReceiverList({ receivers }: { receivers: Receiver[] }): VNode {
  return (
    <ul class="card receivers">
      {receivers.map((receiver) => (
        <Item key={receiver.id} receiver={receiver} />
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
        {useEventTypes()?.map((type) => (
          <li key={type.name}>
            <code>
              <TypeName name={type.name} />
            </code>
            <p class="small muted">{meaningOf(type)}</p>
            <TypeNotes type={type} />
          </li>
        ))}
      </ul>
      <p class="muted">{t.list.notRetroactive}</p>
    </section>
  );
}

export function ReceiversPage(): VNode {
  const t = useTexts();
  const receivers = useResource(['receivers'], () => api.receivers(), { everyMs: 10_000 });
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
        {mayChange() && (
          <button class="primary" onClick={() => setIsAdding(true)}>
            {t.list.add}
          </button>
        )}
      </div>
      <Progress of={receivers} />
      {!mayChange() && Boolean(receivers.data?.length) && <p class="small muted">{t.originOnly}</p>}
      {active && (active.length > 0 ? <ReceiverList receivers={active} /> : <EmptyState />)}
      {disabled.length > 0 && (
        <section class="stack">
          <h2>{t.list.disabled}</h2>
          <ReceiverList receivers={disabled} />
        </section>
      )}
      {!(active?.length && active.every(isChat)) && <VerifyGuide />}
      {isAdding && <ReceiverDialog onClose={() => setIsAdding(false)} />}
    </>
  );
}
