#!/usr/bin/env node
import { Command, CommanderError, Option } from 'commander';
import { COMMANDS } from '#receiver/cli/commands.js';
import { between } from '#receiver/cli/flags.js';
import { UsageError } from '#receiver/cli/user-error.js';
import { type Role, ROLES } from '../domain/role.js';
import { messageOf } from '../local/local-error.js';
import { VERSION } from '../telemetry/version.js';
import type { DevOptions } from './dev/dev.js';
import type { RestoreOptions } from './restore.js';

const port = (text: string): number => between('--port', text, 0, 65_535);

function complain(message: string): void {
  console.error(`olesa-webhooks: ${message}`);
}

// Each command is imported only when it runs, so that the small commands start quickly.
const program = new Command('olesa-webhooks')
  .description("Tells a customer's server, by signed HTTP POST, that an AI agent's run has ended.")
  .version(VERSION)
  .configureOutput({
    outputError: (message) =>
      complain(
        message
          .replace(/^error: /, '')
          .trim()
          .replaceAll('\n', ' '),
      ),
  })
  .exitOverride();

program
  .command('dev')
  .description('run the whole service on a local PostgreSQL and Temporal')
  .option('--data-dir <dir>', 'where data and keys are kept', '.olesa')
  .option('--port <port>', "the API's port (default: PORT, or 8080)", port)
  .addOption(
    new Option('--demo', 'keep sample traffic going, with a failing and a paused receiver').conflicts(
      'strict',
    ),
  )
  .option('--strict', 'forbid loopback receivers, as in production')
  .action(async (options: DevOptions) => (await import('./dev/dev.js')).devCommand(options, process.env));

program
  .command('serve')
  .description('run in production, after applying migrations; settings come from the environment')
  .addOption(new Option('--role <role>', 'what this process does').choices(ROLES).default('all'))
  .action(async (options: { role: Role }) => (await import('./serve.js')).serveCommand(options, process.env));

program
  .command('migrate')
  .description('apply migrations to DATABASE_URL')
  .option('--hold <reason>', 'also place a hold on all sending')
  .action(async (options: { hold?: string }) =>
    (await import('./migrate.js')).migrateCommand(options, process.env),
  );

program
  .command('restore')
  .description(
    'finish a restore before any process starts: hold all sending, and repeat what was ended since',
  )
  .requiredOption('--log <files...>', 'the logs of all processes since the backup; - is standard input')
  .option('--accept-gaps', 'go on even if the log may lack changes')
  .option('--since <time>', 'the time just before the backup, if it is of an earlier release')
  .option('--no-migrate', "keep an earlier release's schema, and print the calls that are left to make")
  .action(async (options: RestoreOptions) =>
    (await import('./restore.js')).restoreCommand(options, process.env),
  );

program
  .command('rekey')
  .description('re-encrypt all stored secrets under the first of OLESA_ENCRYPTION_KEYS')
  .action(async () => (await import('./rekey.js')).rekeyCommand(process.env));

// These commands come from the receiver package, and parse their own flags.
for (const [name, { description, run }] of COMMANDS) {
  program
    .command(name)
    .description(description)
    .helpOption(false)
    .allowUnknownOption()
    .argument('[flags...]')
    .action((args: string[]) => run(`olesa-webhooks ${name}`, args, process.env));
}

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) {
    // Commander has already printed the help, the version or the error.
    process.exitCode = error.exitCode === 0 ? 0 : 2;
  } else {
    complain(messageOf(error));
    process.exitCode = error instanceof UsageError ? 2 : 1;
  }
}
// Work that outlived its deadline must not keep a stopped process alive.
process.exit();
