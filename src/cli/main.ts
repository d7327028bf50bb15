#!/usr/bin/env node
import { Command, Option } from 'commander';
import { VERSION } from '../telemetry/version.js';
import type { DevOptions } from './dev/dev.js';

// Each command is loaded when it is run, so that the small ones start at once.
const program = new Command('olesa-webhooks')
  .description("Tells a customer's server, by signed HTTP POST, that an AI agent's run has ended.")
  .version(VERSION);

program
  .command('dev')
  .description('run the whole service on a local PostgreSQL and Temporal')
  .option('--data-dir <dir>', 'where data and keys are kept', '.olesa')
  .option('--port <port>', "the API's port (default: PORT, or 8080)")
  .option('--strict', 'forbid loopback receivers, as in production')
  .action(async (options: DevOptions) => (await import('./dev/dev.js')).devCommand(options, process.env));

program
  .command('serve')
  .description('run in production, after applying migrations; settings come from the environment')
  .addOption(
    new Option('--role <role>', 'what this process does').choices(['all', 'api', 'worker']).default('all'),
  )
  .action(async (options: { role: 'all' | 'api' | 'worker' }) =>
    (await import('./serve.js')).serveCommand(options, process.env),
  );

program
  .command('migrate')
  .description('apply migrations to DATABASE_URL, and nothing else')
  .action(async () => (await import('./migrate.js')).migrateCommand(process.env));

program
  .command('rekey')
  .description('re-encrypt all stored secrets under the first of OLESA_ENCRYPTION_KEYS')
  .action(async () => (await import('./rekey.js')).rekeyCommand(process.env));

try {
  await program.parseAsync();
} catch (error) {
  console.error(`olesa-webhooks: ${error instanceof Error ? error.message : String(error)}`);
  process.exitCode = 1;
}
// Work that outlived its deadline must not keep a stopped process alive.
process.exit();
