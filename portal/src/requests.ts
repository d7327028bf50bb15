import {
  keepPreviousData,
  QueryClient,
  useMutation,
  useQuery,
  type UseQueryResult,
} from '@tanstack/preact-query';
import { createContext } from 'preact';
import { useContext, useId } from 'preact/hooks';
import type { ApiError } from './http.js';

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
  /** Shows the last key's data until this one's has come. */
  isSteady?: boolean;
  isWanted?: boolean;
}

/** Loads, and keeps loading while the page is visible. The last data stays on the screen through a failed refresh. */
export function useResource<T>(
  key: unknown[],
  load: () => Promise<T>,
  { everyMs, isSteady, isWanted = true }: Refreshing<T> = {},
): Resource<T> & { dataUpdatedAt: number } {
  const { id, isOpen } = useContext(Scope);
  return useQuery({
    queryKey: [...key, id],
    queryFn: load,
    enabled: isOpen && isWanted,
    placeholderData: isSteady ? keepPreviousData : undefined,
    refetchInterval: ({ state: { data, error } }) => {
      if (error) return againAfter(error);
      return typeof everyMs === 'function' ? data !== undefined && everyMs(data) : everyMs;
    },
  });
}

export interface Action {
  run: () => void;
  isBusy: boolean;
  error: ApiError | null;
}

/** One change at a time, so that a double click makes one. */
export function useAction(work: () => Promise<unknown>): Action {
  const mutationKey = [useId()];
  const { mutate, isPending, error } = useMutation({ mutationKey, mutationFn: work });
  return { run: () => queryClient.isMutating({ mutationKey }) === 0 && mutate(), isBusy: isPending, error };
}
