import type { ComponentChildren, VNode } from 'preact';
import type { ApiError } from '../http.js';
import { useTexts } from '../i18n/index.js';
import { refresh, type Resource } from '../requests.js';

export type Tone = 'good' | 'bad' | 'waiting' | 'neutral';

export function Notice({ tone, children }: { tone: Tone; children: ComponentChildren }): VNode {
  return <div class={`notice ${tone}`}>{children}</div>;
}

export function ErrorNotice({
  error,
  canRetry,
}: {
  error: ApiError | null;
  canRetry?: boolean;
}): VNode | null {
  const t = useTexts();
  if (!error) return null;
  const known: Partial<Record<ApiError['code'], string>> = t.errors;
  return (
    <div class="notice bad spread" role="alert">
      <span>{known[error.code] ?? t.errors.other}</span>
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
