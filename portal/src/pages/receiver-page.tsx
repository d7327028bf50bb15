import type { VNode } from 'preact';
import { api, type Receiver, type Stats } from '../api.js';
import { isChat } from '../chats.js';
import { DeliveryDialog } from '../dialogs/delivery-dialog.js';
import { hoursOf, useStats } from '../health.js';
import { formatNumber, formatTime, useTexts } from '../i18n/index.js';
import { IS_EMBEDDED } from '../look.js';
import { place } from '../place.js';
import { useResource } from '../requests.js';
import { mayChange } from '../session.js';
import { ReceiverBadges } from '../ui/badges.js';
import { Chart } from '../ui/chart.js';
import { Disclosure } from '../ui/disclosure.js';
import { Facts } from '../ui/facts.js';
import { Heading } from '../ui/heading.js';
import { Link } from '../ui/link.js';
import { Progress } from '../ui/notice.js';
import { nameOf } from '../urls.js';
import { AuditLog } from './audit-log.js';
import { Journal } from './journal.js';
import { ReceiverActions } from './receiver-actions.js';
import { ChosenFilter, ChosenTemplate, ChosenTypes } from './receiver-choices.js';
import { ReceiverNotices } from './receiver-notices.js';
import { ReceiverSecurity } from './receiver-security.js';
import { VerifyGuide } from './verify-guide.js';

function Overview({ receiver, stats }: { receiver: Receiver; stats: Stats | undefined }): VNode {
  const t = useTexts();
  const when = (time: string | null): string => (time ? formatTime(time) : t.never);
  const codes = (names: string[] | null): VNode[] | null =>
    names?.length ? names.map((name) => <code key={name}>{name}</code>) : null;
  const latest = stats?.latest_attempt;
  return (
    <div class="columns">
      <section class="card stack">
        <h2>{t.chart.title}</h2>
        <Chart title={t.chart.title} hours={hoursOf(stats)} hasAxis />
      </section>
      <div class="card">
        <Facts
          items={[
            [t.health.lastTest, latest?.is_test && when(latest.started_at)],
            [t.health.lastSuccess, when(receiver.last_success_at)],
            [t.health.lastFailure, when(receiver.last_failure_at)],
            [t.health.added, when(receiver.created_at)],
            [t.secret.name, receiver.secret_hint && <code>{receiver.secret_hint}…</code>],
            [t.form.events, <ChosenTypes receiver={receiver} />],
            [t.form.kinds, codes(receiver.kinds)],
            [t.filter.title, receiver.filter && <ChosenFilter filter={receiver.filter} />],
            [t.template.title, receiver.has_template && <ChosenTemplate receiver={receiver} />],
            [t.form.ordered, receiver.ordered && t.yes],
            [t.form.headers, codes(receiver.header_names)],
            [t.form.max_per_minute, receiver.max_per_minute && formatNumber(receiver.max_per_minute)],
            [t.form.max_concurrent, receiver.max_concurrent],
            [t.form.auto_recover, receiver.auto_recover && t.yes],
          ]}
        />
      </div>
    </div>
  );
}

export function ReceiverPage({ id }: { id: string }): VNode {
  const t = useTexts();
  const { delivery } = place.value;
  const resource = useResource(['receiver', id], () => api.receiver(id), { everyMs: 3_000 });
  const figures = useStats(id, 5_000);
  const [receiver, stats] = [resource.data, resource.error ? undefined : figures.data];
  const back = IS_EMBEDDED && <Link to={{}}>← {t.title}</Link>;
  if (!receiver)
    return (
      <>
        {back}
        <Progress of={resource} />
      </>
    );

  return (
    <>
      {(resource.error ?? figures.error) && (
        <div class="lost notice bad" role="alert">
          {resource.error ? t.health.outOfDate : t.health.noFigures}
        </div>
      )}
      {back}
      <div class="identity">
        <Heading key={receiver.disabled_at}>
          <span class="clamped" title={mayChange() ? receiver.url : undefined}>
            {nameOf(receiver)}
          </span>
        </Heading>
        <div class="row">
          <ReceiverBadges receiver={receiver} stats={stats} />
          <span class="muted">{receiver.description}</span>
        </div>
        {!mayChange() && <p class="small muted">{t.originOnly}</p>}
      </div>
      {mayChange() && <ReceiverActions receiver={receiver} stats={stats} />}
      <ReceiverNotices receiver={receiver} stats={stats} />
      <Overview receiver={receiver} stats={stats} />
      <ReceiverSecurity receiver={receiver} />
      <Journal receiver={receiver} />
      <Disclosure title={t.audit.title} isCard>
        <AuditLog receiverId={id} />
      </Disclosure>
      {!isChat(receiver) && <VerifyGuide />}
      {delivery && <DeliveryDialog key={delivery} receiver={receiver} id={delivery} />}
    </>
  );
}
