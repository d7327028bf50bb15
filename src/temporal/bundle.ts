import { fileURLToPath } from 'node:url';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';

const built = (name: string): string => fileURLToPath(new URL(`../../dist/${name}`, import.meta.url));

/** Written by `npm run build`, so that no worker runs a bundler. */
export const BUNDLE_PATH = built('workflow-bundle.js');

/** Workflow modules are evaluated once and shared by all runs, so they must keep no state at their top level. */
export async function bundleWorkflows(workflowsPath = built('workflows/index.js')): Promise<string> {
  const { code } = await bundleWorkflowCode({
    workflowsPath,
    payloadConverterPath: built('workflows/payload-converter.js'),
    preloadModules: [built('workflows/sandbox.js'), workflowsPath],
    logger: new DefaultLogger('WARN'),
  });
  return code;
}
