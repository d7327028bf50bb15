import { createRequire } from 'node:module';

/** The service's too: the two are released together. */
export const { version: VERSION } = createRequire(import.meta.url)('../package.json') as { version: string };
