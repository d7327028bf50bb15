import process from 'node:process';

/** The files of test/e2e whose guarantees depend on how a first attempt is made. */
const MODE_DEPENDENT = [
  'across-accounts',
  'ageing',
  'control',
  'disabling',
  'fairness',
  'frozen',
  'hand-over',
  'lifecycle',
  'oauth',
  'ordered',
  'pausing',
  'recovery',
  'replacing',
  'resolver-outage',
  'retries',
  'retry-schedule',
  'templates',
  'waiting',
];

/** Each of these folders is a suite of its own, because it is slow or needs more than Node. */
const OWN_SUITES = [
  'browser',
  'deploy',
  'examples',
  'firefox',
  'openapi',
  'package',
  'production',
  'slow',
  'upgrade',
];

const SUITES = {
  default: {
    testMatch: ['**/*.test.ts'],
    testPathIgnorePatterns: OWN_SUITES.map((name) => `<rootDir>/test/${name}/`),
  },
  direct: {
    testMatch: MODE_DEPENDENT.map((name) => `<rootDir>/test/e2e/${name}.test.ts`),
    setupFiles: ['<rootDir>/test/support/direct-mode.ts'],
  },
  ...Object.fromEntries(
    OWN_SUITES.map((name) => [name, { testMatch: [`<rootDir>/test/${name}/**/*.test.ts`] }]),
  ),
};

const SHARED = {
  roots: ['<rootDir>/test'],
  extensionsToTreatAsEsm: ['.ts'],
  moduleNameMapper: {
    '^#receiver/(.*)\\.js$': '<rootDir>/packages/receiver/src/$1',
    '^(\\.{1,2}/.*)\\.js$': '$1',
  },
  transform: {
    '\\.ts$': [
      '@swc/jest',
      {
        jsc: {
          target: 'es2023',
          parser: { syntax: 'typescript', decorators: true },
          transform: { legacyDecorator: true, decoratorMetadata: true, useDefineForClassFields: false },
        },
      },
    ],
  },
  setupFilesAfterEnv: ['<rootDir>/test/support/check-replies.ts'],
};

function projectFor(name) {
  if (!SUITES[name])
    throw new Error(`TEST_SUITES names "${name}", but the suites are: ${Object.keys(SUITES).join(', ')}.`);
  return { ...SHARED, ...SUITES[name], displayName: name };
}

export default {
  // A variable chooses the suites, because `--selectProjects` would take the paths that follow it for names.
  projects: (process.env.TEST_SUITES || 'default').split(',').map(projectFor),
  globalSetup: '<rootDir>/test/support/global-setup.js',
  globalTeardown: '<rootDir>/test/support/global-teardown.js',
  testSequencer: '<rootDir>/test/support/sequencer.js',
  maxWorkers: 4,
  testTimeout: 90_000,
};
