/** Puts what became of an event at one receiver into words that support can send to the customer. The service decides the state. */
import { explain } from '../../../src/domain/advice/explain.js';
import type { EndReason, SkipReason, WaitReason } from '../../../src/domain/fate.js';
import type { Texts } from '../i18n/en.js';
import { language } from '../i18n/index.js';
import type { Fate } from './api.js';
import type { ConsoleTexts } from './texts/en.js';

type Words = ConsoleTexts['fates'];
type Part = string | false | undefined;

/** Includes the time zone, because the customer may be in another zone. */
const when = (time: string): string =>
  new Date(time).toLocaleString(language.value, {
    day: 'numeric',
    month: 'long',
    hour: '2-digit',
    minute: '2-digit',
    timeZoneName: 'short',
  });

/** Gives no advice about a URL that the customer has already changed. */
function causeOf({ last_attempt: last }: Fate, texts: Texts, t: Words): Part {
  if (!last?.hint) return undefined;
  const [what, advice] = explain(texts, last.hint, last.error);
  const cause = `${what}${last.http_status ? ` (HTTP ${last.http_status})` : ''}.`;
  return last.url_changed_since && last.error ? `${cause} ${t.atOldUrl}` : `${cause} ${advice}`;
}

function remedyOf({ state, disabled, paused, held }: Fate, t: Words): Part[] {
  if (state === 'taken_over' || state === 'erased' || state === 'test_failed') return [t.ends[state]];
  if (state === 'unwanted') return [t.ends.unwanted, !disabled && t.redeliver];
  if (disabled) return [t.canBeTakenOver];
  return [t.recoverable, held ? t.afterHold : paused && t.afterPause];
}

function partsOf(fate: Fate, cause: Part, t: Words): Part[] {
  const { state, reason, host, last_attempt: last } = fate;
  if (state === 'skipped') return [t.skipped(host), t.because[reason as SkipReason]];
  if (state === 'sending') return [t.sending(host)];
  if (state === 'waiting') {
    const wait = reason as WaitReason;
    return [
      t.pending(host),
      cause,
      wait === 'retry' ? t.retry(when(fate.next_attempt_at ?? '')) : t.waitingFor[wait],
    ];
  }
  if (state === 'delivered') {
    const { host: to, started_at, http_status } = last as NonNullable<typeof last>;
    return cause
      ? [t.doubtful(to, when(started_at)), cause]
      : [t.succeeded(to, when(started_at), http_status)];
  }
  const end = reason as EndReason;
  const what = end === 'attempts_failed' ? [t.failed(last?.host ?? host), cause] : [t.cancelled[end](host)];
  return [...what, ...remedyOf(fate, t)];
}

export function sentenceOf(fate: Fate, texts: Texts, { fates: t }: ConsoleTexts): string {
  return partsOf(fate, causeOf(fate, texts, t), t)
    .filter(Boolean)
    .join(' ');
}
