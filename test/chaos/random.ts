import { createHash } from 'node:crypto';

/** A number in [0, 1) that depends only on the seed and the name, so that timing cannot change the schedule. */
export function chance(seed: number, name: string): number {
  return createHash('sha256').update(`${seed}/${name}`).digest().readUInt32BE() / 2 ** 32;
}

export function pick<T>(seed: number, name: string, items: T[]): T {
  return items[Math.floor(chance(seed, name) * items.length)]!;
}
