import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { DAY_MS } from '../../../src/domain/time.js';
import { api } from '../api.js';
import { serverNow } from '../http.js';
import { useTexts } from '../i18n/index.js';
import { useAction } from '../requests.js';
import { Dialog } from '../ui/dialog.js';
import { wordsFor } from '../ui/faults.js';
import { dateOf, TextField, typedOf } from '../ui/field.js';
import { ErrorNotice, Notice } from '../ui/notice.js';
import type { ReceiverDialogProps } from './props.js';

/** Pauses a receiver, or changes when its pause ends. */
export function PauseDialog({ receiver, stats, onClose }: ReceiverDialogProps): VNode {
  const { pause: t, form } = useTexts();
  const [wasPaused] = useState(receiver.paused_at !== null);
  const [typed, setTyped] = useState(receiver.paused_until ? typedOf(receiver.paused_until) : '');
  const [until, days] = [dateOf(typed), stats?.retention_days];
  const action = useAction(() => api.pause(receiver.id, until), onClose);
  const fault = action.error?.faultIn('until');
  const outlasts =
    days &&
    until &&
    +until - Date.parse(receiver.paused_at ?? new Date(serverNow()).toISOString()) > days * DAY_MS;

  return (
    <Dialog
      title={wasPaused ? t.change : t.title}
      onClose={onClose}
      submit={{ label: wasPaused ? form.save : t.action, action }}
    >
      <p class="muted">
        {t.text} {days && t.retention(days)}
      </p>
      <TextField
        type="datetime-local"
        label={t.until}
        value={typed}
        onChange={setTyped}
        fault={fault}
        error={wordsFor(fault, t.badUntil)}
      />
      <div role="status">{outlasts && <Notice tone="waiting">{t.outlasts}</Notice>}</div>
      <ErrorNotice error={action.error} />
    </Dialog>
  );
}
