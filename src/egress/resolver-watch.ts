import { setTimeout } from 'node:timers/promises';
import { answersControlQuestion } from './resolver.js';

/** The least time from one control question to the next, and the longest wait for its answer. */
const CONTROL_MS = 2_000;

/** Our own fault: it uses up no attempt, and says nothing of the receiver. */
export class ResolverDownError extends Error {
  override readonly name = 'ResolverDownError';

  constructor() {
    super('Our own DNS resolver does not answer');
  }
}

/**
 * Knows whether our own resolver works. It asks nothing until a look-up has failed, and once it has found the
 * resolver down it keeps asking until there is an answer, or until `signal` aborts.
 */
export class ResolverWatch {
  private isDown = false;
  private lastAskedAt = -Infinity;
  /** The question that is still to be sent, which all who wait share. */
  private next?: Promise<boolean>;

  constructor(
    private readonly servers: string[],
    private readonly signal: AbortSignal,
    private readonly onChange: () => void,
  ) {}

  /** The last known state. */
  get state(): 'up' | 'down' {
    return this.isDown ? 'down' : 'up';
  }

  /**
   * Throws unless the resolver answers a question that is sent after this call: an earlier answer says nothing of a
   * resolver that has just gone down. Takes twice `CONTROL_MS` at most.
   */
  async assertUp(): Promise<void> {
    if (this.isDown || !(await this.nextAnswer())) throw new ResolverDownError();
  }

  private nextAnswer(): Promise<boolean> {
    return (this.next ??= this.ask());
  }

  private async ask(): Promise<boolean> {
    const { servers, signal } = this;
    await setTimeout(Math.max(0, this.lastAskedAt + CONTROL_MS - performance.now()), undefined, { signal });
    this.next = undefined;
    this.lastAskedAt = performance.now();
    try {
      this.isDown = !(await answersControlQuestion({ servers, timeoutMs: CONTROL_MS, signal }));
      this.onChange();
      return !this.isDown;
    } finally {
      // Nobody awaits this one. If it throws it asks again in its turn, unless the watch has ended.
      if (this.isDown) this.nextAnswer().catch(() => undefined);
    }
  }
}
