import { useEffect, useState } from 'preact/hooks';
import type { ApiError } from './api.js';
import { Store } from './store.js';

/** Counts changes, so that all that is on the screen is read again after each. */
const changes = new Store(0);

export function refresh(): void {
  changes.set(changes.value + 1);
}

export interface Resource<T> {
  data?: T;
  error?: ApiError;
}

/**
 * Loads, and keeps loading while the page is visible. `key` names what is loaded: the last data stays on the screen
 * through a failed refresh, but never under another key.
 */
export function useResource<T>(
  key: string,
  load: () => Promise<T>,
  everyMs: (data: T) => number,
): Resource<T> {
  const [state, setState] = useState<Resource<T> & { key: string }>({ key });
  const version = changes.use();

  useEffect(() => {
    let timer: number | undefined;
    let isCurrent = true;
    async function poll(): Promise<void> {
      let waitMs = 5_000;
      try {
        const data = await load();
        if (isCurrent) setState({ key, data });
        waitMs = everyMs(data);
      } catch (caught) {
        const error = caught as ApiError;
        if (isCurrent) setState((last) => ({ ...(last.key === key && last), key, error }));
        if (['not_found', 'validation_failed'].includes(error.code)) return;
      }
      if (isCurrent && waitMs < Infinity) later(waitMs);
    }
    function later(waitMs: number): void {
      timer = window.setTimeout(() => (document.hidden ? later(1_000) : void poll()), waitMs);
    }
    void poll();
    return () => {
      isCurrent = false;
      clearTimeout(timer);
    };
  }, [key, version]);

  return state.key === key ? state : {};
}

export interface Action {
  run: (work: () => Promise<unknown>) => void;
  isBusy: boolean;
  error?: ApiError;
}

/** One change at a time, so that a double click makes one. */
export function useAction(): Action {
  const [state, setState] = useState<Omit<Action, 'run'>>({ isBusy: false });
  function run(work: () => Promise<unknown>): void {
    if (state.isBusy) return;
    setState({ isBusy: true });
    void work()
      .then(
        () => setState({ isBusy: false }),
        (error: unknown) => setState({ isBusy: false, error: error as ApiError }),
      )
      .finally(refresh);
  }
  return { ...state, run };
}
