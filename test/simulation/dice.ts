/** The only source of randomness, so that a seed repeats a run exactly. */
import { uniformFloat64 } from 'pure-rand/distribution/uniformFloat64';
import { xoroshiro128plus } from 'pure-rand/generator/xoroshiro128plus';

export class Dice {
  private readonly generator;

  constructor(seed: number) {
    this.generator = xoroshiro128plus(seed);
    // The first numbers of neighbouring seeds are alike.
    this.generator.jump();
  }

  /** From 0 up to 1. */
  chance(): number {
    return uniformFloat64(this.generator);
  }

  /** A whole number, with both ends included. */
  between(least: number, most: number): number {
    return least + Math.floor(this.chance() * (most - least + 1));
  }

  /** The gap between two things that happen independently, on average every `meanMs`. */
  gap(meanMs: number): number {
    return Math.ceil(-meanMs * Math.log(1 - this.chance()));
  }
}
