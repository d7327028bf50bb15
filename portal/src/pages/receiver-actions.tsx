import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { api, type Receiver, type Stats } from '../api.js';
import { DisableDialog } from '../dialogs/disable-dialog.js';
import { PauseDialog } from '../dialogs/pause-dialog.js';
import type { ReceiverDialogProps } from '../dialogs/props.js';
import { ReceiverDialog } from '../dialogs/receiver-dialog.js';
import { RecoverDialog } from '../dialogs/recover-dialog.js';
import { RotateDialog } from '../dialogs/rotate-dialog.js';
import { areRuns, namesUnder, RUN_TYPES, useEventTypes } from '../event-types.js';
import { useTexts } from '../i18n/index.js';
import { useAction } from '../requests.js';
import { ErrorNotice } from '../ui/notice.js';
import { TestResult } from './test-result.js';

const PLAIN_TEST = 'webhook.test';

const DIALOGS = {
  pause: PauseDialog,
  recover: RecoverDialog,
  sendNow: (props: ReceiverDialogProps): VNode => <RecoverDialog {...props} sendsNow />,
  edit: ReceiverDialog,
  rotate: RotateDialog,
  disable: DisableDialog,
};

export function ReceiverActions({
  receiver,
  stats,
}: {
  receiver: Receiver;
  stats: Stats | undefined;
}): VNode {
  const t = useTexts();
  const [open, setOpen] = useState<keyof typeof DIALOGS>();
  const [tested, setTested] = useState<{ id: string; version: number }>();
  const [chosenType, setChosenType] = useState(PLAIN_TEST);
  const types = useEventTypes(!areRuns(receiver.event_types));
  const declared = namesUnder(receiver.event_types, types).filter((type) => !RUN_TYPES.includes(type));
  const testType = declared.includes(chosenType) ? chosenType : PLAIN_TEST;
  const test = useAction(
    (key) => api.test(receiver.id, testType, key),
    ({ id }) => setTested({ id, version: receiver.version }),
  );
  const resume = useAction(() => api.resume(receiver.id));
  const OpenDialog = open && DIALOGS[open];
  const canSendNow = stats && stats.waiting_retry > 0 && !receiver.paused_at && !receiver.held;

  function sendTest(): void {
    setTested(undefined);
    test.run(t.test.action);
  }

  const controls = (
    <>
      <div class="row">
        <button class="primary" aria-disabled={test.isBusy} onClick={sendTest}>
          {t.test.action}
        </button>
        {declared.length > 0 && (
          <select aria-label={t.test.type} onChange={(event) => setChosenType(event.currentTarget.value)}>
            {[PLAIN_TEST, ...declared].map((type) => (
              <option key={type} selected={type === testType}>
                {type}
              </option>
            ))}
          </select>
        )}
        <button
          aria-disabled={resume.isBusy}
          onClick={receiver.paused_at ? () => resume.run(t.pause.resume) : () => setOpen('pause')}
        >
          {receiver.paused_at ? t.pause.resume : t.pause.action}
        </button>
        {receiver.paused_at && <button onClick={() => setOpen('pause')}>{t.pause.change}</button>}
        <button onClick={() => setOpen('recover')}>{t.recover.action}</button>
        <button onClick={() => setOpen('edit')}>{t.form.edit}</button>
        <button onClick={() => setOpen('rotate')}>{t.rotate.action}</button>
        <button class="fault" onClick={() => setOpen('disable')}>
          {t.disable.action}
        </button>
        {canSendNow && <button onClick={() => setOpen('sendNow')}>{t.recover.sendNow}</button>}
      </div>
      <ErrorNotice error={test.error ?? (receiver.paused_at ? resume.error : null)} />
      <div role="status">
        {tested?.version === receiver.version && (
          <TestResult
            key={tested.id}
            receiver={receiver}
            id={tested.id}
            stats={stats}
            onOutdated={() => setTested(undefined)}
          />
        )}
      </div>
    </>
  );

  // A dialog stays open if someone else disables the receiver, so that its refusal can be read.
  return (
    <>
      {!receiver.disabled_at && controls}
      {OpenDialog && <OpenDialog receiver={receiver} stats={stats} onClose={() => setOpen(undefined)} />}
    </>
  );
}
