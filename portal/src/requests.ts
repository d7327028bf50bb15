import { signal } from '@preact/signals';
import {
  QueryClient,
  useInfiniteQuery,
  useMutation,
  useQuery,
  type UseQueryResult,
} from '@tanstack/preact-query';
import { createContext } from 'preact';
import { useContext, useId, useLayoutEffect, useRef } from 'preact/hooks';
import type { PageReply } from '../../src/api/http/schemas.js';
import { type ApiError, newKey } from './http.js';

declare module '@tanstack/preact-query' {
  interface Register {
    defaultError: ApiError;
  }
}

const AGAIN_AFTER_ERROR_MS = 3_000;

/** The account whose data is read. While it is not open, nothing is read, and dialogs hide but keep what was typed. */
export const Scope = createContext({ id: '', isOpen: true });

/** Requests are tried even offline, so that the page can show the error. A change is never retried automatically. */
export const queryClient = new QueryClient({
  defaultOptions: {
    queries: { retry: false, networkMode: 'always', refetchOnReconnect: true },
    mutations: { networkMode: 'always', gcTime: 0, onSettled: () => refresh() },
  },
});

/** Reloads the data on the screen: all of it, or only the resource with this name. */
export function refresh(name?: string): void {
  void queryClient.invalidateQueries({ queryKey: name ? [name] : [] });
}

export type Resource<T> = Pick<UseQueryResult<T>, 'data' | 'error'>;

export const againAfter = ({ code }: ApiError): number | false =>
  code !== 'not_found' && code !== 'validation_failed' && AGAIN_AFTER_ERROR_MS;

interface Refreshing<T> {
  /** The refresh interval. Without it, the resource is read once, and again after each change. */
  everyMs?: number | ((data: T) => number | false);
  /** If the old and new keys have the same `series`, the old data stays visible until the new data arrives. */
  series?: string;
  isWanted?: boolean;
}

/** Loads a resource, and refreshes it while the page is visible. After a failed refresh, the last data stays. */
export function useResource<T>(
  key: unknown[],
  load: () => Promise<T>,
  { everyMs, series, isWanted = true }: Refreshing<T> = {},
): Resource<T> & { dataUpdatedAt: number } {
  const { id, isOpen } = useContext(Scope);
  return useQuery({
    queryKey: [...key, id],
    queryFn: load,
    enabled: isOpen && isWanted,
    meta: { series },
    placeholderData: (data, before) =>
      series !== undefined && before?.meta?.series === series ? data : undefined,
    refetchInterval: ({ state: { data, error } }) => {
      if (error) return againAfter(error);
      return typeof everyMs === 'function' ? data !== undefined && everyMs(data) : everyMs;
    },
  });
}

/**
 * A list that grows by one page at each `loadMore`, which is defined while more pages exist. A refresh reads all the
 * pages again in order, so that a new item at the top leaves no gap further down. A longer list is therefore refreshed
 * less often.
 */
export function usePages<T>(
  key: unknown[],
  load: (cursor: string) => Promise<PageReply<T>>,
  everyMs?: number,
): Resource<T[]> & { loadMore?: () => void } {
  const { id, isOpen } = useContext(Scope);
  const { data, error, hasNextPage, fetchNextPage } = useInfiniteQuery({
    queryKey: [...key, id],
    queryFn: ({ pageParam }) => load(pageParam),
    initialPageParam: '',
    getNextPageParam: (page) => page.next_cursor,
    enabled: isOpen,
    refetchInterval: ({ state }) =>
      state.error ? againAfter(state.error) : everyMs && everyMs * (state.data?.pages.length ?? 1),
  });
  return {
    data: data?.pages.flatMap((page) => page.data),
    error,
    loadMore: hasNextPage ? () => void fetchNextPage() : undefined,
  };
}

export interface Action {
  /** `title` names the change, in case it fails after its dialog or page has gone. */
  run: (title: string) => void;
  isBusy: boolean;
  error: ApiError | null;
}

/** After these errors, the change may still have been made. */
const LEAVES_OPEN: ApiError['code'][] = [
  'unanswered',
  'internal_error',
  'database_unavailable',
  'overloaded',
  'rate_limited',
  'unauthorized',
];

export const mayHaveSucceeded = (error: ApiError | null): boolean =>
  error !== null && LEAVES_OPEN.includes(error.code);

/** The failures of changes whose dialog or page had gone by then, oldest first. */
export const lateFailures = signal<{ title: string; error: ApiError }[]>([]);

let accountChanges = 0;

/** Drops the late failures of all changes begun so far, so that another account does not see them. */
export function forgetLateFailures(): void {
  accountChanges++;
  lateFailures.value = [];
}

const changesBegun = signal(0);

/**
 * Runs one change at a time, so that a double click makes only one. `work` gets an `Idempotency-Key`, which is reused
 * until the change is known to be made or refused, or its dialog closes. An error lasts until the next change of any
 * kind begins. After the dialog has closed, `onDone` is not called, and an error goes to `lateFailures`.
 */
export function useAction<T>(work: (key: string) => Promise<T>, onDone?: (result: T) => void): Action {
  const [mutationKey, key] = [[useId()], useRef(newKey())];
  const [isGone, begunAtFailure] = [useRef(false), useRef(0)];
  useLayoutEffect(() => () => void (isGone.current = true), []);
  // The library picks up a new `mutationFn` only after the next paint, so the current render's `work` is passed in.
  const { mutateAsync, isPending, error } = useMutation({
    mutationKey,
    mutationFn: (latest: typeof work) => latest(key.current),
  });

  function run(title: string): void {
    if (queryClient.isMutating({ mutationKey }) > 0) return;
    const accountChangesBefore = accountChanges;
    changesBegun.value++;
    mutateAsync(work, {
      onSuccess: (result) => onDone?.(result),
      onSettled(_, failure) {
        begunAtFailure.current = changesBegun.peek();
        if (!mayHaveSucceeded(failure)) key.current = newKey();
      },
    }).catch((failure: unknown) => {
      if (isGone.current && accountChanges === accountChangesBefore)
        lateFailures.value = [...lateFailures.value, { title, error: failure as ApiError }];
    });
  }
  return { run, isBusy: isPending, error: begunAtFailure.current === changesBegun.value ? error : null };
}
