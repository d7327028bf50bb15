/** Settings for a property test: seeded and quick, unless `FUZZ_SEED` asks for a long run with another seed. */
export function runs(numRuns: number) {
  const { FUZZ_SEED } = process.env;
  return FUZZ_SEED ? { seed: Number(FUZZ_SEED), numRuns: 100 * numRuns } : { seed: 1, numRuns };
}
