import type { VNode } from 'preact';
import { useTexts } from '../i18n/index.js';
import { lateFailures } from '../requests.js';
import { Dialog } from './dialog.js';
import { ErrorNotice, Notice } from './notice.js';

/**
 * Reports a change that failed after its dialog was closed. A notice on the page would be missed, because it could be
 * scrolled out of view or lie behind another dialog.
 */
export function LateFailureDialog(): VNode | null {
  const t = useTexts().lateFailure;
  const [first] = lateFailures.value;
  if (!first) return null;
  const { title, error } = first;
  const isUnknown = error.code === 'unanswered';
  return (
    <Dialog
      key={first}
      title={isUnknown ? t.unknownTitle : t.title}
      onClose={() => (lateFailures.value = lateFailures.value.slice(1))}
      isInsistent
      settlesFirst
    >
      <p>{t.which(title)}</p>
      {/* The usual words promise that a retry is safe, but a new dialog has a new `Idempotency-Key`. */}
      {isUnknown ? <Notice tone="bad">{t.unanswered}</Notice> : <ErrorNotice error={error} />}
    </Dialog>
  );
}
