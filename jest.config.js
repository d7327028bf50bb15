export default {
  roots: ['<rootDir>/test'],
  testMatch: ['**/*.test.ts'],
  // These need more than Node, and have commands of their own.
  testPathIgnorePatterns: ['<rootDir>/test/(browser|deploy|examples|openapi|package|production|upgrade)/'],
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
  globalSetup: '<rootDir>/test/support/global-setup.js',
  globalTeardown: '<rootDir>/test/support/global-teardown.js',
  maxWorkers: 3,
  testTimeout: 90_000,
};
