import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { api, type Receiver, type Stats } from '../api.js';
import { DeliveryDialog } from '../dialogs/delivery-dialog.js';
import { DisableDialog } from '../dialogs/disable-dialog.js';
import { ReceiverDialog } from '../dialogs/receiver-dialog.js';
import { RecoverDialog } from '../dialogs/recover-dialog.js';
import { RotateDialog } from '../dialogs/rotate-dialog.js';
import { formatTime, useTexts } from '../i18n/index.js';
import { place } from '../place.js';
import { useAction, useResource } from '../requests.js';
import { HealthBadge } from '../ui/badges.js';
import { Chart } from '../ui/chart.js';
import { Facts } from '../ui/facts.js';
import { Heading } from '../ui/heading.js';
import { ErrorNotice, Notice, Progress } from '../ui/notice.js';
import { Journal } from './journal.js';
import { TestResult } from './test-result.js';
import { VerifyGuide } from './verify-guide.js';

const DIALOGS = {
  recover: RecoverDialog,
  edit: ReceiverDialog,
  rotate: RotateDialog,
  disable: DisableDialog,
};

function Actions({ receiver }: { receiver: Receiver }): VNode {
  const t = useTexts();
  const [open, setOpen] = useState<keyof typeof DIALOGS>();
  const [testId, setTestId] = useState<string>();
  const test = useAction();
  const sendTest = (): void => test.run(async () => setTestId((await api.test(receiver.id)).id));
  const OpenDialog = open && DIALOGS[open];

  return (
    <>
      <div class="row">
        <button class="primary" aria-disabled={test.isBusy} onClick={sendTest}>
          {t.test.action}
        </button>
        <button onClick={() => setOpen('recover')}>{t.recover.action}</button>
        <button onClick={() => setOpen('edit')}>{t.form.edit}</button>
        <button onClick={() => setOpen('rotate')}>{t.rotate.action}</button>
        <button class="fault" onClick={() => setOpen('disable')}>
          {t.disable.action}
        </button>
      </div>
      <ErrorNotice error={test.error} />
      <div role="status">{testId && !test.error && <TestResult receiverId={receiver.id} id={testId} />}</div>
      {OpenDialog && <OpenDialog receiver={receiver} onClose={() => setOpen(undefined)} />}
    </>
  );
}

function Overview({ receiver, stats }: { receiver: Receiver; stats: Stats | undefined }): VNode {
  const t = useTexts();
  const when = (time: string | null): string => (time ? formatTime(time) : t.never);
  return (
    <div class="columns">
      <section class="card stack">
        <h2>{t.chart.title}</h2>
        <Chart stats={stats} hasAxis />
      </section>
      <div class="card">
        <Facts
          items={[
            [t.health.lastSuccess, when(receiver.last_success_at)],
            [t.health.lastFailure, when(receiver.last_failure_at)],
            [t.health.added, when(receiver.created_at)],
            [t.form.events, receiver.event_types.map((type) => <code key={type}>{type}</code>)],
          ]}
        />
      </div>
    </div>
  );
}

export function ReceiverPage({ id }: { id: string }): VNode {
  const t = useTexts();
  const { delivery } = place.use();
  const resource = useResource(
    id,
    () => api.receiver(id),
    () => 3_000,
  );
  const receiver = resource.data;
  const { data: stats } = useResource(
    id,
    () => api.stats(id),
    () => 15_000,
  );
  if (!receiver) return <Progress of={resource} />;

  const { disabled_at, failing_since } = receiver;
  return (
    <>
      <div class="identity">
        <Heading key={disabled_at}>
          <span class="clamped" title={receiver.url}>
            {receiver.url}
          </span>
        </Heading>
        <div class="row">
          <HealthBadge receiver={receiver} />
          <span class="muted">{receiver.description}</span>
        </div>
      </div>
      {disabled_at ? (
        <Notice tone="neutral">{t.health.disabledAt(formatTime(disabled_at))}</Notice>
      ) : (
        <Actions receiver={receiver} />
      )}
      {failing_since && !disabled_at && (
        <Notice tone="bad">{t.health.failingSince(formatTime(failing_since))}</Notice>
      )}
      <Overview receiver={receiver} stats={stats} />
      <Journal receiverId={id} maxAttempts={stats?.max_attempts} />
      <VerifyGuide />
      {delivery && <DeliveryDialog key={delivery} receiver={receiver} id={delivery} />}
    </>
  );
}
