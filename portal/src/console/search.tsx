import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { ApiError } from '../http.js';
import { useTexts } from '../i18n/index.js';
import { submitting, TextField } from '../ui/field.js';
import { Heading } from '../ui/heading.js';
import { Notice, Progress } from '../ui/notice.js';
import { api, token, type Trace } from './api.js';
import { useLive } from './live.js';
import { termIn, uuidIn } from './pasted.js';
import { RunList } from './run-view.js';
import { useConsoleTexts } from './texts/index.js';
import { show, type View, ViewLink } from './view.js';

export function SearchField(): VNode {
  const [t, { journal }] = [useConsoleTexts().search, useTexts()];
  const [typed, setTyped] = useState('');
  const [isSecret, setIsSecret] = useState(false);
  function search(): void {
    const q = typed.includes(token.value ?? '') ? undefined : termIn(typed);
    setIsSecret(q === undefined);
    setTyped('');
    if (q !== undefined) show(q ? { q } : {});
  }
  return (
    <form class="search" role="search" onSubmit={submitting(search)}>
      <TextField
        label={t.label}
        value={typed}
        onChange={(text) => {
          setTyped(text);
          setIsSecret(false);
        }}
        error={isSecret && t.secret}
      />
      <button>{journal.find}</button>
    </form>
  );
}

/** These patterns match what the API accepts, so that no search request is refused. */
const IS_ACCOUNT = /^(_platform|[A-Za-z\d][\w.:@-]{0,127})$/;
const IS_HOST = /^(\[[\da-f:.]+\]|[\p{L}\d_-]+(\.[\p{L}\d_-]+)*)$/iu;

/** Searches every kind that the term could be, because an account id can be a UUID or look like a host. */
async function find(term: string): Promise<{ runs: Trace[]; views: View[] }> {
  const id = uuidIn(term);
  const ask = <T,>(isWorthIt: unknown, request: () => Promise<{ data: T[] }>): Promise<T[]> =>
    isWorthIt
      ? request().then(
          ({ data }) => data,
          (error: unknown) =>
            (error as ApiError).code === 'validation_failed' ? [] : Promise.reject(error as ApiError),
        )
      : Promise.resolve([]);
  const ofAccount = { account_id: term, limit: '1' };
  const [byRun, byEvent, receivers, runs, [atHost]] = await Promise.all([
    ask(id, () => api.run(id ?? '')),
    ask(id, () => api.runs({ event_id: id ?? '' })),
    ask(IS_ACCOUNT.test(term), () => api.receivers(ofAccount)),
    ask(IS_ACCOUNT.test(term), () => api.runs(ofAccount)),
    ask(IS_HOST.test(term), () => api.receivers({ host: term, limit: '1' })),
  ]);
  const host = atHost && new URL(`https://${term}`).hostname;
  return {
    runs: [...byRun, ...byEvent],
    views: [...(receivers.length + runs.length > 0 ? [{ account: term }] : []), ...(host ? [{ host }] : [])],
  };
}

/** Opens the result directly if there is only one. */
export function SearchView({ term }: { term: string }): VNode {
  const t = useConsoleTexts();
  const found = useLive(['search', term], () => find(term));
  const { runs = [], views = [] } = found.data ?? {};
  const [only, another] = [...views, ...runs.map(({ event_id }) => ({ event: event_id }))];
  useEffect(() => {
    if (only && !another) show(only, 'replaceState');
  }, [found.data]);

  return (
    <>
      <Heading>{t.search.title}</Heading>
      <Progress of={found} />
      {found.data && !only && <Notice tone="neutral">{t.search.nothing(term)}</Notice>}
      {another && (
        <div class="card stack">
          {views.map((to) => (
            <ViewLink
              key={to}
              to={to}
            >{`${to.host ? t.hold.scopes.host : t.hold.scopes.account_id} ${term}`}</ViewLink>
          ))}
          {runs.length > 0 && <RunList runs={runs} />}
        </div>
      )}
    </>
  );
}
