#!/usr/bin/env node
import { Command, CommanderError, Option } from 'commander';
import { type Role, ROLES } from '../domain/role.js';
import { messageOf } from '../local/local-error.js';
import { VERSION } from '../telemetry/version.js';
import type { DevOptions } from './dev/dev.js';
import { between, repeatable, webUrl } from './flags.js';
import type { ListenOptions } from './kit/listen.js';
import type { VerifyOptions } from './kit/verify.js';
import { UsageError } from './user-error.js';

const port = between(0, 65_535);
const secret = new Option(
  '--secret <secret>',
  "the receiver's secret, or several with commas (default: OLESA_WEBHOOK_SECRET)",
).argParser(repeatable);

function complain(message: string): void {
  console.error(`olesa-webhooks: ${message}`);
}

// Each command is loaded when it is run, so that the small ones start at once.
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
  .option('--strict', 'forbid loopback receivers, as in production')
  .action(async (options: DevOptions) => (await import('./dev/dev.js')).devCommand(options, process.env));

program
  .command('serve')
  .description('run in production, after applying migrations; settings come from the environment')
  .addOption(new Option('--role <role>', 'what this process does').choices(ROLES).default('all'))
  .action(async (options: { role: Role }) => (await import('./serve.js')).serveCommand(options, process.env));

program
  .command('migrate')
  .description('apply migrations to DATABASE_URL, and nothing else')
  .action(async () => (await import('./migrate.js')).migrateCommand(process.env));

program
  .command('rekey')
  .description('re-encrypt all stored secrets under the first of OLESA_ENCRYPTION_KEYS')
  .action(async () => (await import('./rekey.js')).rekeyCommand(process.env));

program
  .command('listen')
  .description('run a receiver on this machine that verifies events and prints them')
  .addOption(secret)
  .option('--port <port>', 'the port to listen on', port, 8090)
  .option('--status <code>', 'the status to answer with; try 500 to see retries', between(200, 599), 204)
  .option(
    '--service <url>',
    "follow a deployed service's feed instead, with the key in OLESA_API_KEY",
    webUrl,
  )
  .option('--forward-to <url>', 'with --service: POST each event here, signed as the service would', webUrl)
  .option('--after <cursor>', 'with --service: where to begin (default: now)')
  .option('--show-output', "print each run's output too")
  .action(async (options: ListenOptions) =>
    (await import('./kit/listen.js')).listenCommand(options, process.env),
  );

program
  .command('verify')
  .description('check a captured request: prints "valid", or names the likely mistake and exits with 1')
  .requiredOption('--body <file>', 'the body as it arrived; - for standard input')
  .option('--headers <file>', 'the headers, as pasted from a log or a tool; - for standard input')
  .option('-H, --header <line>', 'one header, as for curl; repeat it for each', repeatable)
  .addOption(secret)
  .option('--at <time>', 'when it arrived, as Unix seconds or RFC 3339 (default: now)')
  .action(async (options: VerifyOptions) =>
    (await import('./kit/verify.js')).verifyCommand(options, process.env),
  );

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) {
    // It has printed the help, the version or its complaint.
    process.exitCode = error.exitCode === 0 ? 0 : 2;
  } else {
    complain(messageOf(error));
    process.exitCode = error instanceof UsageError ? 2 : 1;
  }
}
// Work that outlived its deadline must not keep a stopped process alive.
process.exit();
