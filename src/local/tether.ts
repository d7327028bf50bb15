import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, existsSync, openSync, statSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { LocalError, messageOf } from './local-error.js';
import { poll } from './poll.js';

/**
 * This script starts a watcher and then execs the program, so the child's pid is the program's pid. The watcher signals
 * its process group when standard input closes, which happens however the parent dies. The watcher is forked twice,
 * because PostgreSQL treats the death of an unknown child as a crash.
 */
const TETHER = `
signal=$1; shift
exec 9<&0 </dev/null
( (read -r _ <&9; kill -s "$signal" 0) >/dev/null 2>&1 3<&- & )
exec "$@" 9<&-`;

const READY_TIMEOUT_MS = 120_000;
const STOP_TIMEOUT_MS = 20_000;

export interface User {
  uid: number;
  gid: number;
}

export interface Program {
  /** The program's name in messages. */
  name: string;
  command: string;
  args: string[];
  env: NodeJS.ProcessEnv;
  /** Its output is appended here. */
  logFile: string;
  /** The signal that the program gets if this process dies first. */
  orphanSignal: 'INT' | 'KILL';
  /** Default: the root folder, which every user can enter. */
  cwd?: string;
  user?: User;
  /** A folder that the program inherits as descriptor 3. */
  folder?: string;
}

export interface Tethered {
  pid: number;
  /** Never rejects. */
  exited: Promise<void>;
  /** Resolves once the program has exited. Kills the program if it ignores `signal`. Safe to repeat. */
  stop(signal: NodeJS.Signals): Promise<void>;
  /** Waits until `probe` stops throwing. A `LocalError` ends the wait at once. On failure, the program is stopped. */
  answers(probe: () => Promise<void>): Promise<void>;
  /** Waits for the program to exit. If it failed, throws an error with its last output. */
  succeeds(): Promise<void>;
}

/** Starts a program that a terminal's Ctrl-C does not reach, and that does not outlive this process. */
export async function spawnTethered(program: Program): Promise<Tethered> {
  const { name, logFile } = program;
  const logStart = existsSync(logFile) ? statSync(logFile).size : 0;
  const child = launch(program);
  const exited = new Promise<void>((resolve) => child.once('exit', () => resolve()));
  await once(child, 'spawn');

  const running = (): boolean => child.exitCode === null && child.signalCode === null;

  async function stop(signal: NodeJS.Signals): Promise<void> {
    child.kill(signal);
    const timer = setTimeout(() => child.kill('SIGKILL'), STOP_TIMEOUT_MS);
    await exited;
    clearTimeout(timer);
  }

  async function failure(what: string): Promise<LocalError> {
    const output = (await readFile(logFile)).subarray(logStart).toString().trim();
    const lines = output.split('\n').slice(-8);
    return new LocalError([`${name} ${what}. The end of ${logFile}:`, ...lines].join('\n  '));
  }

  return {
    pid: child.pid as number,
    exited,
    stop,
    async answers(probe) {
      let refusal = '';
      const answered = await poll(async () => {
        if (!running()) throw await failure('stopped while starting');
        try {
          await probe();
          return true;
        } catch (error) {
          refusal = messageOf(error);
          if (!(error instanceof LocalError)) return false;
          await stop(`SIG${program.orphanSignal}`);
          throw error;
        }
      }, READY_TIMEOUT_MS);
      if (answered) return;
      await stop(`SIG${program.orphanSignal}`);
      throw await failure(`did not answer in ${READY_TIMEOUT_MS / 1000} s (${refusal})`);
    },
    async succeeds() {
      await exited;
      if (child.exitCode !== 0) throw await failure('failed');
    },
  };
}

/**
 * The part of `env` that a server needs. It has no secrets, and none of the server's own variables, which would
 * override our settings.
 */
export function serverEnv(env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  return { PATH: env.PATH, LD_LIBRARY_PATH: env.LD_LIBRARY_PATH, LC_ALL: 'C' };
}

function launch({
  command,
  args,
  env,
  logFile,
  orphanSignal,
  cwd = '/',
  user,
  folder,
}: Program): ChildProcess {
  const log = openSync(logFile, 'a', 0o600);
  const extra: number[] = [];
  try {
    if (folder !== undefined) extra.push(openSync(folder, 'r'));
    return spawn('/bin/sh', ['-c', TETHER, 'tether', orphanSignal, command, ...args], {
      ...user,
      env,
      cwd,
      detached: true,
      stdio: ['pipe', log, log, ...extra],
    });
  } finally {
    for (const descriptor of [log, ...extra]) closeSync(descriptor);
  }
}
