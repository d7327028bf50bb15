import type { VNode } from 'preact';
import type { Detail } from '../api.js';
import { useTexts } from '../i18n/index.js';

interface ReasonProps {
  attempt: Detail['attempt_log'][number];
  /** Whether the same advice is already shown above. */
  isRepeat?: boolean;
}

/** How an attempt ended, in plain words, and what to do about it. */
export function Reason({ attempt: { hint, http_status }, isRepeat }: ReasonProps): VNode {
  const t = useTexts();
  const [what, advice] = hint ? t.hints[hint] : [t.delivery.accepted];
  return (
    <>
      <p>{http_status ? `${what} (HTTP ${http_status}).` : `${what}.`}</p>
      {advice && !isRepeat && <p class="advice">{advice}</p>}
    </>
  );
}
