export type Environment = Record<string, string | undefined>;

/** Resolves at the first stop signal. Later signals are ignored, because npm forwards a Ctrl-C to its child again. */
export function stopRequested(): Promise<void> {
  return new Promise((resolve) => {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => resolve());
  });
}
