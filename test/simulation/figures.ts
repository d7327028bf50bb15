/** What a run measures for each kind of receiver, and the table that shows it. */
import { HOUR, MINUTE, SECOND } from './clock.js';
import type { KindName } from './rows.js';

export class Figures {
  events = 0;
  arrived = 0;
  expired = 0;
  attempts = 0;
  mostOpenWorkflows = 0;
  /** From an event's acceptance to the start of the send that succeeded. */
  readonly delaysMs: number[] = [];
  /** From the start of a failure streak's first attempt to `receiver.failing`. */
  readonly noticesMs: number[] = [];
}

export function duration(ms: number | undefined): string {
  if (ms === undefined) return '-';
  if (ms < SECOND) return `${Math.round(ms)} ms`;
  if (ms < 5 * MINUTE) return `${(ms / SECOND).toFixed(ms < 10 * SECOND ? 1 : 0)} s`;
  return ms < 2 * HOUR ? `${(ms / MINUTE).toFixed(0)} min` : `${(ms / HOUR).toFixed(0)} h`;
}

function quantiles(samples: number[], shares: number[]): string[] {
  const sorted = Float64Array.from(samples).sort();
  return shares.map((share) => duration(sorted[Math.ceil(share * sorted.length) - 1]));
}

const HEADINGS = [
  ...['kind', 'events', 'arrived', 'expired', 'delay p50', 'p99', 'max'],
  ...['attempts/event', 'workflows', 'notice p50', 'max'],
];

export function tableOf(byKind: Map<KindName, Figures>): string {
  const rows = [...byKind].map(([kind, figures]) => [
    kind,
    ...[figures.events, figures.arrived, figures.expired].map(String),
    ...quantiles(figures.delaysMs, [0.5, 0.99, 1]),
    (figures.attempts / figures.events).toFixed(2),
    String(figures.mostOpenWorkflows),
    ...quantiles(figures.noticesMs, [0.5, 1]),
  ]);
  const lines = [HEADINGS, ...rows];
  const widths = HEADINGS.map((_, n) => Math.max(...lines.map((line) => line[n]!.length)));
  const pad = (cell: string, n: number): string => (n ? cell.padStart(widths[n]!) : cell.padEnd(widths[n]!));
  return lines.map((line) => line.map(pad).join('  ')).join('\n');
}
