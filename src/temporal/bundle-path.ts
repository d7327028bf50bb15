import { fileURLToPath } from 'node:url';

/** Written by `npm run build`, so that no worker runs a bundler. */
export const BUNDLE_PATH = fileURLToPath(new URL('../../dist/workflow-bundle.js', import.meta.url));
