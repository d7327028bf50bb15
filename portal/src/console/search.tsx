/** Pasted text may hold a secret. So it is sent in a POST, and only what was found goes into the page's address. */
import type { ComponentChildren, VNode } from 'preact';
import { useState } from 'preact/hooks';
import { termsIn } from '../../../src/domain/pasted.js';
import { ApiError } from '../http.js';
import { useTexts } from '../i18n/index.js';
import { Copyable } from '../ui/copyable.js';
import { submitting, TextField } from '../ui/field.js';
import { Heading } from '../ui/heading.js';
import { Notice, Progress } from '../ui/notice.js';
import { api, type Found, token } from './api.js';
import { useConsoleTexts } from './texts/index.js';
import type { ConsoleTexts } from './texts/en.js';
import { show, type View, view, ViewLink } from './view.js';

/** A search, which lasts until the view changes. With neither `data` nor `error`, it is under way. */
interface Search {
  at: View;
  data?: Found;
  error?: ApiError;
  /** The ids in the text that nothing is known by, if no event was found. */
  unknownIds?: string[];
  hasOpened?: boolean;
}

interface Match {
  to: View;
  label: string;
}

/** The matches of each kind that has any, the most specific kind first. */
function matchesIn({ events, receivers, accounts, hosts }: Found, { search, hold }: ConsoleTexts): Match[][] {
  return [
    events.map(({ event_id, run_id, account_id }) => ({
      to: { event: event_id },
      label: `${run_id ? search.run : search.event} ${run_id ?? event_id} · ${account_id}`,
    })),
    receivers.map(({ id, account_id, host }) => ({
      to: { receiver: id },
      label: `${search.receiver} ${host} · ${account_id}`,
    })),
    accounts.map((account) => ({ to: { account }, label: `${hold.scopes.account_id} ${account}` })),
    hosts.map((host) => ({ to: { host }, label: `${hold.scopes.host} ${host}` })),
  ].filter((kind) => kind.length > 0);
}

function unknownIdsIn(text: string, { events, receivers, accounts }: Found): string[] {
  const known = [...receivers.map(({ id }) => id), ...accounts.map((id) => id.toLowerCase())];
  return events.length > 0 ? [] : termsIn(text).quotedIds.filter((id) => !known.includes(id));
}

function Results({ search: { data, error, unknownIds = [] } }: { search: Search }): VNode {
  const t = useConsoleTexts();
  const matches = data && matchesIn(data, t).flat();
  return (
    <>
      <Heading>{t.search.title}</Heading>
      {error?.faultIn('text') ? (
        <Notice tone="bad">{t.search.tooLong}</Notice>
      ) : (
        <Progress of={{ data, error: error ?? null }} />
      )}
      {matches?.length === 0 && unknownIds.length === 0 && <Notice tone="neutral">{t.search.nothing}</Notice>}
      {Boolean(matches?.length) && (
        <div class="card stack">
          {matches?.map(({ to, label }) => (
            <ViewLink key={label} to={to}>
              {label}
            </ViewLink>
          ))}
        </div>
      )}
    </>
  );
}

function UnknownIds({ ids }: { ids: string[] }): VNode {
  const t = useConsoleTexts();
  return (
    <section class="card stack">
      <p class="muted">{t.search.unknownId}</p>
      {ids.slice(0, 5).map((id) => (
        <Copyable key={id} text={t.fates.neverReported(id)} kind="sentence" />
      ))}
    </section>
  );
}

/** The search field. Its results stand in for `children`, unless one match is the most specific, which is opened. */
export function Searching({ children }: { children: ComponentChildren }): VNode {
  const [t, { journal }] = [useConsoleTexts(), useTexts()];
  const [typed, setTyped] = useState('');
  const [latest, setLatest] = useState<Search>();

  async function find(): Promise<void> {
    const text = typed.replaceAll(token.value ?? '', ' ');
    // A new object for the same view, so that an earlier search's late reply is ignored.
    const at = (view.value = { ...view.value });
    setLatest(typed.trim() ? { at } : undefined);
    if (!typed.trim()) return;
    const data = await api.search(text).catch((error: unknown) => error as ApiError);
    if (view.value !== at) return;
    if (data instanceof ApiError) {
      setLatest({ at, error: data });
      return;
    }
    const [best, rival] = matchesIn(data, t)[0] ?? [];
    if (best && !rival) show(best.to);
    setLatest({ at: view.value, data, unknownIds: unknownIdsIn(text, data), hasOpened: best && !rival });
  }

  const search = latest?.at === view.value ? latest : undefined;
  const showsResults = search && !search.hasOpened;
  return (
    <>
      <form class="search" role="search" onSubmit={submitting(() => void find())}>
        <TextField label={t.search.label} value={typed} onChange={setTyped} />
        <button>{journal.find}</button>
      </form>
      {showsResults && <Results search={search} />}
      {search?.unknownIds?.length ? <UnknownIds ids={search.unknownIds} /> : null}
      {!showsResults && children}
    </>
  );
}
