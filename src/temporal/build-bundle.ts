import { writeFile } from 'node:fs/promises';
import { BUNDLE_PATH, bundleWorkflows } from './bundle.js';

await writeFile(BUNDLE_PATH, await bundleWorkflows());
