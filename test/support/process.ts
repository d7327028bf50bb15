import { type ChildProcess, spawn, type SpawnOptions } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { eventually } from './wait.js';

export const MAIN = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));

export type Env = Record<string, string | undefined>;

/** A running program, with all that it has printed. */
export class Program {
  readonly child: ChildProcess;
  /** The exit code, or null after a signal. */
  readonly exited: Promise<number | null>;
  output = '';

  /** It inherits only what finds programs and caches, so that no setting of the developer's leaks in. */
  constructor(command: string, args: string[], env: Env = {}, options: SpawnOptions = {}) {
    const { PATH, HOME, XDG_CACHE_HOME } = process.env;
    this.child = spawn(command, args, { ...options, env: { PATH, HOME, XDG_CACHE_HOME, ...env } });
    for (const stream of [this.child.stdout, this.child.stderr]) {
      stream?.setEncoding('utf8').on('data', (text: string) => (this.output += text));
    }
    this.exited = once(this.child, 'close').then(([code]) => code as number | null);
  }

  get isRunning(): boolean {
    return this.child.exitCode === null && this.child.signalCode === null;
  }

  /** Waits for the pattern to be printed, and fails at once if the program ends without it. */
  async printed(pattern: RegExp): Promise<RegExpExecArray> {
    let closed = false;
    void this.exited.then(() => (closed = true));
    const match = await eventually(() => {
      const found = pattern.exec(this.output);
      if (!found && !closed) throw new Error(`Still waiting for ${String(pattern)} in:\n${this.output}`);
      return found;
    }, 80_000);
    if (!match) throw new Error(`It ended without printing ${String(pattern)}:\n${this.output}`);
    return match;
  }

  stop(signal: NodeJS.Signals = 'SIGKILL'): Promise<number | null> {
    this.child.kill(signal);
    return this.exited;
  }
}

/** Starts the built `olesa-webhooks`, or another build's `main`. */
export function cli(args: string[], env: Env = {}, main = MAIN): Program {
  return new Program(process.execPath, [main, ...args], env);
}

export async function runCli(
  args: string[],
  env: Env = {},
  input = '',
): Promise<{ code: number | null; output: string }> {
  const program = cli(args, env);
  program.child.stdin?.end(input);
  return { code: await program.exited, output: program.output };
}
