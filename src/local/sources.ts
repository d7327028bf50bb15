import { LocalError, messageOf } from './local-error.js';

export interface Search {
  env: NodeJS.ProcessEnv;
  progress?: (line: string) => void;
}

/** One way to get a program. Returns its path, or undefined if this way is not available here. Throws if it failed. */
export type Source = (search: Search) => Promise<string | undefined>;

/** Tries each source in turn. When none has the program, throws `advice`, followed by what went wrong. */
export async function firstFound(sources: Source[], search: Search, advice: string): Promise<string> {
  const failures: string[] = [];
  for (const source of sources) {
    try {
      const path = await source(search);
      if (path !== undefined) return path;
    } catch (error) {
      failures.push(messageOf(error));
    }
  }
  throw new LocalError([advice, ...failures].join('\n\n'));
}

/** Reports `what` now and every ten seconds until `work` ends. */
export async function withProgress(
  what: string,
  { progress }: Search,
  work: () => Promise<void>,
): Promise<void> {
  const started = performance.now();
  progress?.(`${what} (needed only once)…`);
  const timer = setInterval(() => {
    progress?.(`${what}: ${Math.round((performance.now() - started) / 1000)} s so far…`);
  }, 10_000);
  try {
    await work();
  } finally {
    clearInterval(timer);
  }
}
