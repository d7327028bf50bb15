import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import tseslint from 'typescript-eslint';

/** What each folder of src/ may import. Everything runs toward `domain`. */
const MAY_IMPORT = {
  domain: [],
  local: [],
  crypto: ['domain'],
  egress: ['domain', 'scheduling'],
  workflows: ['domain'],
  scheduling: ['domain'],
  db: ['domain', 'scheduling'],
  temporal: ['domain', 'telemetry'],
  telemetry: ['domain'],
  activities: ['domain', 'scheduling', 'crypto', 'egress', 'db', 'telemetry'],
  dispatch: ['domain', 'scheduling', 'db', 'temporal', 'telemetry'],
  restore: ['domain', 'db'],
  api: ['domain', 'scheduling', 'crypto', 'egress', 'db', 'temporal', 'telemetry'],
};

const importDirection = Object.entries(MAY_IMPORT).map(([folder, allowed]) => {
  const banned = [...Object.keys(MAY_IMPORT), 'cli'].filter((other) => ![folder, ...allowed].includes(other));
  const patterns = [
    {
      regex: `^(\\.\\./)+(${banned.join('|')})/`,
      message: `src/${folder} may import only: ${allowed.join(', ') || 'itself'}.`,
    },
  ];
  if (folder !== 'db' && folder !== 'local') {
    patterns.push({ regex: '^(typeorm|pg)$', message: 'TypeORM and SQL live in src/db.' });
  }
  return { files: [`src/${folder}/**`], rules: { 'no-restricted-imports': ['error', { patterns }] } };
});

export default defineConfig(
  { ignores: ['**/dist', '.olesa', 'examples/platform/openapi.d.ts'] },
  js.configs.recommended,
  {
    files: ['**/*.{ts,tsx}'],
    extends: [tseslint.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/no-confusing-void-expression': ['error', { ignoreArrowShorthand: true }],
      '@typescript-eslint/no-extraneous-class': ['error', { allowWithDecorator: true }],
      '@typescript-eslint/no-unused-vars': ['error', { ignoreRestSiblings: true, argsIgnorePattern: '^_' }],
      '@typescript-eslint/restrict-template-expressions': ['error', { allowNumber: true }],
    },
  },
  importDirection,
  {
    files: ['packages/receiver/**'],
    rules: {
      'no-restricted-imports': [
        'error',
        {
          patterns: [
            { regex: '^(?!node:|\\.\\.?/\\w)', message: "The receiver's package loads only Node built-ins." },
          ],
        },
      ],
    },
  },
  { files: ['**/*.cjs'], languageOptions: { globals: { process: 'readonly' } } },
  { files: ['examples/verify/*.js'], languageOptions: { globals: { Buffer: 'readonly' } } },
  {
    files: ['src/**'],
    ignores: ['src/cli/**'],
    rules: {
      'no-restricted-properties': [
        'error',
        { object: 'process', property: 'env', message: 'Only src/cli reads the environment.' },
      ],
    },
  },
  {
    // Tests handle replies as untyped JSON, the way an outside program would.
    files: ['test/**/*.ts'],
    rules: {
      '@typescript-eslint/explicit-function-return-type': 'off',
      '@typescript-eslint/no-explicit-any': 'off',
      '@typescript-eslint/no-non-null-assertion': 'off',
      '@typescript-eslint/no-unsafe-argument': 'off',
      '@typescript-eslint/no-unsafe-assignment': 'off',
      '@typescript-eslint/no-unsafe-call': 'off',
      '@typescript-eslint/no-unsafe-member-access': 'off',
      '@typescript-eslint/no-unsafe-return': 'off',
    },
  },
);
