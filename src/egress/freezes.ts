import type { Period } from '../scheduling/blame.js';

const TICK_MS = 250;
/** A shorter gap between two ticks is normal on a busy machine. */
const MIN_FREEZE_MS = 1_250;
/** Longer than any send. */
const KEEP_MS = 600_000;

/**
 * Like `setTimeout`, but data that has arrived on any socket is read first. After a freeze, Node runs overdue timers
 * before it polls, so a plain timer would give up on a reply that has already arrived. Returns a cancel function.
 */
export function setDeadline(expire: () => void, ms: number): () => void {
  let afterPoll: NodeJS.Immediate | undefined;
  const timer = setTimeout(() => (afterPoll = setImmediate(expire)), ms);
  return () => {
    clearTimeout(timer);
    clearImmediate(afterPoll);
  };
}

/**
 * Records when this process was suspended or starved of CPU, until `signal` aborts. Returns a function that lists the
 * recent freezes.
 */
export function recordFreezes(signal: AbortSignal): () => Period[] {
  let freezes: Period[] = [];
  let lastTickAt = performance.now();
  const tick = (): Period[] => {
    const gap = { from: lastTickAt, to: (lastTickAt = performance.now()) };
    if (gap.to - gap.from >= MIN_FREEZE_MS)
      freezes = [...freezes.filter(({ to }) => to > gap.to - KEEP_MS), gap];
    return freezes;
  };
  const timer = setInterval(tick, TICK_MS).unref();
  signal.addEventListener('abort', () => clearInterval(timer));
  return tick;
}
