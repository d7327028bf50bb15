import { readFileSync } from 'node:fs';

/**
 * One line of the final table. A figure that misses its target fails the benchmark. So give a figure a target only if
 * a miss breaks a promise, or is clearly worse than the last release. Print any other figure without a target.
 */
export interface Figure {
  name: string;
  value: string;
  target?: string;
  holds?: boolean;
}

export function quantile(values: number[], q: number): number {
  return values.toSorted((a, b) => a - b)[Math.ceil(q * values.length) - 1] ?? NaN;
}

export const median = (values: number[]): number => quantile(values, 0.5);

export function shown(value: number): string {
  return value >= 100 ? value.toFixed(0) : value.toPrecision(3);
}

export type Goal = ['≥' | '≤', number];

/** Against the last release. A smaller difference can be the machine's noise. */
export const RATE_NOT_WORSE: Goal = ['≥', 0.8];
export const DELAY_NOT_WORSE: Goal = ['≤', 1.25];

export function ratio(name: string, top: number, bottom: number, unit: string, goal?: Goal): Figure {
  const times = top / bottom;
  return {
    name,
    value: `${shown(top)} / ${shown(bottom)} ${unit} = ${times.toPrecision(3)} ×`,
    target: goal && `${goal.join(' ')} ×`,
    holds: goal && (goal[0] === '≥' ? times >= goal[1] : times <= goal[1]),
  };
}

export async function timed(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

export async function repeated<T>(times: number, work: () => Promise<T>): Promise<T[]> {
  const results: T[] = [];
  while (results.length < times) results.push(await work());
  return results;
}

export function progress(line: string): void {
  process.stderr.write(process.stderr.isTTY ? `\r\x1b[K${line}` : `${line}\n`);
}

/** Runs the subjects in turn, round after round, so that a change in the machine's speed affects all of them equally. */
export async function alternating<Name extends string, T>(
  label: string,
  rounds: { warmUp: number; counted: number },
  subjects: Record<Name, () => Promise<T>>,
): Promise<Record<Name, T[]>> {
  const entries = Object.entries<() => Promise<T>>(subjects);
  const results = new Map(entries.map(([name]) => [name, [] as T[]]));
  for (let round = 1 - rounds.warmUp; round <= rounds.counted; round++) {
    progress(`${label}: ${round < 1 ? 'warming up' : `round ${round} of ${rounds.counted}`}`);
    for (const [name, subject] of entries) {
      const result = await subject();
      if (round >= 1) results.get(name)?.push(result);
    }
  }
  return Object.fromEntries(results) as Record<Name, T[]>;
}

const MS_PER_TICK = 10;

/** The CPU time that a process and all its children have used. Linux only, like `residentMb`. */
export function cpuMs(pid: number): number {
  try {
    const ticks = readFileSync(`/proc/${pid}/stat`, 'utf8')
      .replace(/^.*\) /, '')
      .split(' ')
      .slice(11, 15);
    const children = readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').split(' ').filter(Boolean);
    const parts = [...ticks.map((count) => Number(count) * MS_PER_TICK), ...children.map(Number).map(cpuMs)];
    return parts.reduce((sum, part) => sum + part);
  } catch {
    // The process has just ended, so its time is now part of its parent's time.
    return 0;
  }
}

/** `VmRSS` is the current resident memory, and `VmHWM` is its peak. */
export function residentMb(pid: number, field: 'VmRSS' | 'VmHWM' = 'VmRSS'): number {
  return (
    (Number(new RegExp(`${field}:\\s+(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]) *
      1024) /
    1e6
  );
}
