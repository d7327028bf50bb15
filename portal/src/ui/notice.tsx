import type { ComponentChildren, VNode } from 'preact';
import type { ApiError } from '../http.js';
import type { Texts } from '../i18n/en.js';
import { useTexts } from '../i18n/index.js';
import { refresh, type Resource } from '../requests.js';
import { isShownBesideField } from './faults.js';

export type Tone = 'good' | 'bad' | 'waiting' | 'neutral';

export function Notice({ tone, children }: { tone: Tone; children: ComponentChildren }): VNode {
  return <div class={`notice ${tone}`}>{children}</div>;
}

/** One line for each fault that no field shows, or one line for the whole error. */
function linesOf({ code, errors, detail }: ApiError, t: Texts): string[] {
  const known: Partial<Record<ApiError['code'], string>> = t.errors;
  const labels: Partial<Record<string, string>> = t.audit.fields;
  if (code !== 'validation_failed' || errors.length === 0)
    return [known[code] ?? (detail ? t.refused(detail) : t.errors.internal_error)];
  return errors
    .filter((fault) => !isShownBesideField(fault))
    .map(({ field, message }) => `${t.refusedField(labels[field] ?? field)} ${message}`);
}

export function ErrorNotice({
  error,
  canRetry,
}: {
  error: ApiError | null;
  canRetry?: boolean;
}): VNode | null {
  const t = useTexts();
  const lines = error ? linesOf(error, t) : [];
  if (!error || lines.length === 0) return null;
  return (
    <div class="notice bad spread" role="alert">
      <div>
        {lines.map((line) => (
          <p key={line}>{line}</p>
        ))}
      </div>
      {canRetry && error.code !== 'not_found' && (
        <button type="button" onClick={() => refresh()}>
          {t.tryAgain}
        </button>
      )}
    </div>
  );
}

/** Shows that a resource is loading, or that it could not be read. */
export function Progress({ of }: { of: Resource<unknown> }): VNode | null {
  const t = useTexts();
  if (of.error) return <ErrorNotice error={of.error} canRetry />;
  return of.data ? null : (
    <p class="loading" role="status">
      {t.loading}
    </p>
  );
}
