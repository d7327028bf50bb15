/** Virtual time, which jumps from one action to the next. */
import FlatQueue from 'flatqueue';

export const SECOND = 1_000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

export const START = Date.UTC(2027, 0, 1);

export class Clock {
  now = START;
  private readonly actions = new FlatQueue<() => void>();

  at(time: number, action: () => void): void {
    this.actions.push(action, Math.max(time, this.now));
  }

  after(ms: number, action: () => void): void {
    this.at(this.now + ms, action);
  }

  /** Acts at `from`, and again after each gap, for as long as that is before `until`. */
  repeat(from: number, until: number, gapMs: () => number, action: () => void): void {
    if (from >= until) return;
    this.at(from, () => {
      action();
      this.repeat(this.now + gapMs(), until, gapMs, action);
    });
  }

  runUntil(end: number): void {
    while ((this.actions.peekValue() ?? Infinity) <= end) {
      this.now = this.actions.peekValue()!;
      this.actions.pop()!();
    }
    this.now = end;
  }
}
