import { AsyncLocalStorage } from 'node:async_hooks';
import { DB_STATEMENT_TIMEOUT_MS } from '../../domain/deadlines.js';
import type { Try } from './lock-waits.js';
import type { Session } from './session.js';

/** Opens a transaction, and commits it when `work` has ended. */
type Begin = <T>(thisTry: Try, work: (session: Session) => Promise<T>) => Promise<T>;

interface OuterTransaction {
  /** Only the first call's `begin` is used, so that call decides where the connection comes from. */
  join: (begin: Begin) => Promise<Session>;
  /** These run after the commit. */
  effects: (() => void)[];
}

/** Puts one transaction around several calls, without passing it to each of them. */
export class OuterTransactions {
  private readonly storage = new AsyncLocalStorage<OuterTransaction>();
  private running = 0;

  /** Undefined unless the caller runs within `around`. */
  get current(): OuterTransaction | undefined {
    return this.storage.getStore();
  }

  async around<T>(work: () => Promise<T>, thisTry: Try): Promise<T> {
    let opened: Promise<Session> | undefined;
    let committed: Promise<T> | undefined;
    const join = (begin: Begin): Promise<Session> =>
      (opened ??= new Promise((resolve, reject) => {
        // The earlier work may have been slow, so the deadline starts here.
        const turn = { ...thisTry, deadline: performance.now() + DB_STATEMENT_TIMEOUT_MS };
        committed = begin(turn, (session) => (resolve(session), done));
        committed.catch(reject);
      }));
    const effects: OuterTransaction['effects'] = [];
    this.running++;
    const done = this.storage.run({ join, effects }, work);
    await Promise.allSettled([done]);
    // Before Node 24, a storage that is in use slows every promise of the process.
    if (--this.running === 0) this.storage.disable();
    const result = await (committed ?? done);
    for (const effect of effects) effect();
    return result;
  }
}
