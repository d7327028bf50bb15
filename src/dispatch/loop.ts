import type { Logger } from '../telemetry/logger.js';

const REST_AFTER_FAILURE_MS = 1_000;
const LOG_EVERY_MS = 30_000;

/** Repeats a step until stopped. The step says how long to rest, and a failure never ends the loop. */
export class Loop {
  private stopped = false;
  private woken = false;
  private endRest?: () => void;
  private lastLogged = { text: '', at: 0 };
  private readonly finished: Promise<void>;

  constructor(
    private readonly name: string,
    private readonly step: () => Promise<number>,
    private readonly log: Logger,
  ) {
    this.finished = this.run();
  }

  /** Cuts the rest short. During a step, it makes sure of one more. */
  wake(): void {
    this.woken = true;
    this.endRest?.();
  }

  async stop(): Promise<void> {
    this.stopped = true;
    this.wake();
    await this.finished;
  }

  private async run(): Promise<void> {
    while (!this.stopped) {
      this.woken = false;
      try {
        await this.rest(await this.step());
      } catch (err) {
        this.report(err);
        await new Promise((resolve) => setTimeout(resolve, REST_AFTER_FAILURE_MS));
      }
    }
  }

  private async rest(ms: number): Promise<void> {
    if (this.woken || ms === 0) return;
    await new Promise<void>((resolve) => {
      const timer = setTimeout(resolve, ms);
      this.endRest = () => {
        clearTimeout(timer);
        resolve();
      };
    });
  }

  private report(err: unknown): void {
    const text = String(err);
    if (text === this.lastLogged.text && Date.now() - this.lastLogged.at < LOG_EVERY_MS) return;
    this.lastLogged = { text, at: Date.now() };
    this.log.error({ err }, `The ${this.name} failed, and keeps trying`);
  }
}
