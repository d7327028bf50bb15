import { mkdir, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { cachePath, installOnce, isInstalled } from './cache.js';
import { fromCondaForge } from './conda.js';
import { explaining, LocalError } from './local-error.js';
import { onPath } from './programs.js';
import { firstFound, type Search, type Source, withProgress } from './sources.js';

const CONDA_VERSION = '1.7.0';

const ADVICE = `The Temporal CLI was not found and could not be installed. Do one of these, then try again:
  - put \`temporal\` on PATH: \`brew install temporal\`, or see https://docs.temporal.io/cli
  - put micromamba, mamba or conda on PATH, and temporalio-cli=${CONDA_VERSION} is installed from conda-forge for you`;

export const temporalOnMachine: Source = async ({ env }) => (await onPath('temporal', env))[0];

/**
 * The SDK downloads the binary only when it starts a server, so this starts a server, stops it and keeps the binary.
 */
const fromSdkDownload: Source = async (search) => {
  const downloadDir = cachePath('temporal-sdk-download', search.env);
  const download = async (): Promise<void> => {
    await mkdir(downloadDir);
    const { TestWorkflowEnvironment } = await import('@temporalio/testing');
    const environment = await TestWorkflowEnvironment.createLocal({
      server: {
        ip: '127.0.0.1',
        startupTimeout: '60s',
        executable: { type: 'cached-download', downloadDir },
      },
    });
    await environment.teardown();
  };
  if (!isInstalled(downloadDir)) {
    await explaining("The Temporal SDK's download failed", () =>
      withProgress('Downloading the Temporal CLI', search, () => installOnce(downloadDir, download)),
    );
  }
  const binary = (await readdir(downloadDir)).find((name) => name.startsWith('temporal'));
  if (binary === undefined)
    throw new LocalError(`The Temporal SDK's download left no program in ${downloadDir}.`);
  return join(downloadDir, binary);
};

/** The path of the Temporal CLI, which holds the server and its Web UI. */
export function findTemporal(
  search: Search,
  sources = [temporalOnMachine, fromCondaForge('temporalio-cli', CONDA_VERSION, 'temporal'), fromSdkDownload],
): Promise<string> {
  return firstFound(sources, search, ADVICE);
}
