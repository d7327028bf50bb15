import pTimeout from 'p-timeout';

const WAIT_MS = 100;
const SILENT_AFTER_MS = 2_000;

/** A dependency's state, known within 100 ms however it fails. */
export class Probe<State> {
  private last: State;
  private asking?: { since: number; answered: Promise<void> };

  /** `ask` never rejects. `silent` is the state of one that has not answered, ever or for two seconds. */
  constructor(
    private readonly ask: () => Promise<State>,
    private readonly silent: State,
  ) {
    this.last = silent;
  }

  /** A fresh answer if one comes in time, and otherwise the last. */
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
