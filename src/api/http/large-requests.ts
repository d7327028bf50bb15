import type { SemaphoreInterface } from 'async-mutex';
import { acquire, costOf, HIGHEST_COST, roomFor, unitsOf } from './room.js';

/** A growing body takes room for this many times what has come, so that it waits only a few times. */
const HEADROOM = 1.5;

/** One body's room. Its calls must not overlap, except for `release`. */
export interface Claim {
  /** Waits until there is room for the body, of which so many bytes have come. */
  cover(bytes: number): Promise<void>;
  /** The body has ended at this size. Gives back what was taken beyond it. */
  settle(bytes: number): void;
  /** Gives back everything, also what a `cover` that still waits is given later. */
  release(): void;
}

/**
 * Room for large bodies, which a packed or chunked one takes in steps, since only its end tells its size.
 *
 * Bodies that hold some room and wait for more could wait for each other. So those that may ask again never hold, in
 * all, more than leaves room for the largest body. One that would pass that line asks for all that it may come to, and
 * never again. Whoever is first in line thus waits only for bodies that will not wait.
 */
export class LargeRequests {
  private readonly room: SemaphoreInterface;
  /** The units that may still go to bodies which may ask again. */
  private leftForSteps: number;

  constructor(bytes: number) {
    this.room = roomFor(bytes);
    this.leftForSteps = unitsOf(bytes) - HIGHEST_COST;
  }

  /** `length` is the body's size, where that is known beforehand. */
  claim(length?: number): Claim {
    let [held, inSteps, isReleased] = [0, 0, false];

    const nextStep = (bytes: number): number => {
      const wanted = costOf(bytes * HEADROOM);
      if (wanted === HIGHEST_COST || wanted - inSteps > this.leftForSteps) return HIGHEST_COST;
      this.leftForSteps -= wanted - inSteps;
      inSteps = wanted;
      return wanted;
    };
    const keep = (units: number): void => {
      this.leftForSteps += inSteps;
      inSteps = 0;
      if (held <= units) return;
      this.room.release(held - units);
      held = units;
    };

    return {
      cover: async (bytes) => {
        if (costOf(bytes) <= held) return;
        const more = (length ? costOf(length) : nextStep(bytes)) - held;
        await acquire(this.room, more);
        held += more;
        if (isReleased) keep(0);
      },
      settle: (bytes) => keep(costOf(bytes)),
      release: () => {
        isReleased = true;
        keep(0);
      },
    };
  }
}
