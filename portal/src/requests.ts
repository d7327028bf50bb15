import {
  QueryClient,
  useInfiniteQuery,
  useMutation,
  useQuery,
  type UseQueryResult,
} from '@tanstack/preact-query';
import { createContext } from 'preact';
import { useContext, useId, useRef } from 'preact/hooks';
import type { PageReply } from '../../src/api/http/schemas.js';
import { type ApiError, newKey } from './http.js';

declare module '@tanstack/preact-query' {
  interface Register {
    defaultError: ApiError;
  }
}

const AGAIN_AFTER_ERROR_MS = 3_000;

/** Whose data is read. While it is not open, nothing is read, and dialogs step aside and keep what was typed. */
export const Scope = createContext({ id: '', isOpen: true });

/** Offline too it tries, so that the page says what is wrong. A change is repeated only by the customer. */
export const queryClient = new QueryClient({
  defaultOptions: {
    queries: { retry: false, networkMode: 'always', refetchOnReconnect: true },
    mutations: { networkMode: 'always', gcTime: 0, onSettled: () => refresh() },
  },
});

/** Reads again what is on the screen: all of it, or what has this name. */
export function refresh(name?: string): void {
  void queryClient.invalidateQueries({ queryKey: name ? [name] : [] });
}

export type Resource<T> = Pick<UseQueryResult<T>, 'data' | 'error'>;

export const againAfter = ({ code }: ApiError): number | false =>
  code !== 'not_found' && code !== 'validation_failed' && AGAIN_AFTER_ERROR_MS;

interface Refreshing<T> {
  /** Without it, it is read once, and again after each change. */
  everyMs?: number | ((data: T) => number | false);
  /** Shows the last key's data until this one's has come, if this is the same for both. */
  series?: string;
  isWanted?: boolean;
}

/** Loads, and keeps loading while the page is visible. The last data stays on the screen through a failed refresh. */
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
 * A list that grows by a page at each `loadMore`, which is there while more can be had. A refresh reads all of its pages again in
 * order, so that a new item at the top leaves no gap further down. A longer list is therefore refreshed less often.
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
  run: () => void;
  isBusy: boolean;
  error: ApiError | null;
}

/** After these the change may have been made all the same. */
const LEAVES_OPEN: ApiError['code'][] = [
  'unanswered',
  'internal_error',
  'database_unavailable',
  'overloaded',
  'rate_limited',
  'unauthorized',
];

/**
 * One change at a time, so that a double click makes one. `work` gets an `Idempotency-Key` that lasts until the change is known to
 * be made or refused, and never outlives its dialog. `onDone` is not called once that has been closed.
 */
export function useAction<T>(work: (key: string) => Promise<T>, onDone?: (result: T) => void): Action {
  const [mutationKey, key] = [[useId()], useRef(newKey())];
  // The library takes up a new `mutationFn` only after the next paint, so the work of this very render is handed to it.
  const { mutate, isPending, error } = useMutation({
    mutationKey,
    mutationFn: (latest: typeof work) => latest(key.current),
  });
  function run(): void {
    if (queryClient.isMutating({ mutationKey }) > 0) return;
    mutate(work, {
      onSuccess: (result) => onDone?.(result),
      onSettled(_, failure) {
        if (!failure || !LEAVES_OPEN.includes(failure.code)) key.current = newKey();
      },
    });
  }
  return { run, isBusy: isPending, error };
}
