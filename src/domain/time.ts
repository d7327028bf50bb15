export const DAY_MS = 86_400_000;

/** The API's only time format: whole seconds in UTC, as in `2026-09-22T09:00:00+00:00`. */
export function formatTime(time: Date): string;
export function formatTime(time: Date | null): string | null;
export function formatTime(time: Date | null): string | null {
  return time && time.toISOString().replace(/\.\d+Z$/, '+00:00');
}
