import { rm } from 'node:fs/promises';

export default async function tearDown() {
  const { dataDir, postgres, temporal } = globalThis.olesaServers;
  await Promise.all([postgres.stop('immediate'), temporal.stop('kill')]);
  await rm(dataDir, { recursive: true, force: true });
}
