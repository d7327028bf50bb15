import pTimeout from 'p-timeout';

const WAIT_MS = 100;
const SILENT_AFTER_MS = 2_000;

/** Reports a dependency's state within 100 ms, even if the dependency hangs. */
export class Probe<State> {
  private last: State;
  private asking?: { since: number; answered: Promise<void> };

  /** `ask` must never reject. `silent` is reported before the first answer, and after two seconds with no answer. */
  constructor(
    private readonly ask: () => Promise<State>,
    private readonly silent: State,
  ) {
    this.last = silent;
  }

  /** Returns a new answer if it arrives in time, and otherwise the last known state. */
  async read(): Promise<State> {
    const { since, answered } = (this.asking ??= { since: performance.now(), answered: this.refresh() });
    const isFresh = await pTimeout(
      answered.then(() => true),
      { milliseconds: WAIT_MS, fallback: () => false },
    );
    return isFresh || performance.now() - since < SILENT_AFTER_MS ? this.last : this.silent;
  }

  private async refresh(): Promise<void> {
    this.last = await this.ask();
    this.asking = undefined;
  }
}
