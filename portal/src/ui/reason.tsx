import type { VNode } from 'preact';
import { explain } from '../../../src/domain/advice/explain.js';
import type { Detail, Receiver } from '../api.js';
import { isChat } from '../chats.js';
import { useTexts } from '../i18n/index.js';

/** The usual advice for these statuses is about the customer's own server. */
const CHAT_REFUSALS: unknown[] = [400, 401, 403, 404, 410];

type Attempt = Detail['attempt_log'][number];

interface ReasonProps {
  attempt: Pick<Attempt, 'error' | 'hint' | 'http_status'> & Partial<Attempt>;
  receiver: Receiver;
  /** Whether the same advice is already shown above. */
  isRepeat?: boolean;
}

/** How an attempt ended, in plain words, and what to do about it. */
export function Reason({
  attempt: { error, hint, http_status, reply_excerpt },
  receiver,
  isRepeat,
}: ReasonProps): VNode {
  const t = useTexts();
  const [what, advice] =
    isChat(receiver) && error === 'http_status' && CHAT_REFUSALS.includes(http_status)
      ? t.chat.refused
      : hint
        ? explain(t, hint, error)
        : [t.delivery.accepted];
  return (
    <>
      <p>{http_status ? `${what} (HTTP ${http_status}).` : `${what}.`}</p>
      {advice && !isRepeat && <p class="advice">{advice}</p>}
      {reply_excerpt && (
        <figure class="reply">
          <figcaption class="small">{t.delivery.reply}</figcaption>
          <pre class="excerpt" tabIndex={0}>
            <code>{reply_excerpt}</code>
          </pre>
        </figure>
      )}
    </>
  );
}
