import { signal } from '@preact/signals';
import { createContext } from 'preact';
import { type Resource, useResource } from '../requests.js';

export const EVERY_MS = 5_000;
/** Older data is not shown. Data gets old because nothing is read while a tab is hidden or the machine sleeps. */
const CURRENT_FOR_MS = 15_000;

const clock = signal(Date.now());
const tick = (): void => void (clock.value = Date.now());
setInterval(tick, 1_000);
addEventListener('visibilitychange', tick);

/** Whether the token is the platform's. */
export const MayAct = createContext(false);

/** Refreshes the data regularly, and returns it only while it is current. */
export function useLive<T>(key: unknown[], load: () => Promise<T>): Resource<T> {
  const { data, error, dataUpdatedAt } = useResource(key, load, { everyMs: EVERY_MS });
  return { data: error || clock.value - dataUpdatedAt > CURRENT_FOR_MS ? undefined : data, error };
}
