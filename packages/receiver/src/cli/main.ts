#!/usr/bin/env node
import { VERSION } from '../version.js';
import { COMMANDS } from './commands.js';
import { UsageError } from './user-error.js';

const NAME = 'olesa-receiver';
const [word = '--help', ...args] = process.argv.slice(2);

try {
  const command = COMMANDS.get(word);
  if (command) await command.run(`${NAME} ${word}`, args, process.env);
  else if (['--version', '-V'].includes(word)) console.log(VERSION);
  else if (['--help', '-h', 'help'].includes(word)) {
    const lines = [...COMMANDS].map(([name, { description }]) => `  ${name.padEnd(6)}  ${description}`);
    console.log(`Usage: ${NAME} <command> [options]\n\nCommands:\n${lines.join('\n')}`);
  } else throw new UsageError(`There is no command ${JSON.stringify(word)}. Use listen, verify or send.`);
} catch (error) {
  console.error(`${NAME}: ${(error as Error).message}`);
  process.exitCode = error instanceof UsageError ? 2 : 1;
}
// Exit explicitly, so that a stopping server cannot keep the process alive.
process.exit();
