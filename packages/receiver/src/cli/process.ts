export type Environment = Record<string, string | undefined>;

/** Resolves at the first request to stop. Later ones change nothing, since npm repeats a Ctrl-C to its child. */
export function stopRequested(): Promise<void> {
  return new Promise((resolve) => {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => resolve());
  });
}
