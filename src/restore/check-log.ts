/** Selects the audit entries made after the backup, and reports why some may be missing. It does no I/O. */
import { createHash } from 'node:crypto';
import type { Backup } from '../db/audit/restore-store.js';
import type { LoggedEntry, LogPosition } from '../domain/audit.js';
import type { DamagedLine, Log, NumberedLine } from './read-log.js';

export interface CheckedLog {
  /** The installation id under which the lost database logged. */
  installation: string;
  /** In the order in which they were made, without duplicates. Entries of 0.3.0 come first. */
  entries: LoggedEntry[];
  /** The ids of the entries of 0.3.0. */
  unnumbered: Set<string>;
  /** The last position in the log. */
  last?: LogPosition;
  /** The time of the last audit line, in milliseconds. */
  endsAt?: number;
  /** Whether the time of the backup is needed to select any entries. */
  needsSince?: boolean;
  /** Any problem stops the restore. */
  problems: string[];
  notes: string[];
}

const MOST_LISTED = 5;

const isoOf = (time: number): string => new Date(time).toISOString();
const latestOf = (lines: { time: number }[]): number =>
  lines.reduce((latest, { time }) => Math.max(latest, time), -Infinity);
const byPosition = (a: LogPosition, b: LogPosition): number =>
  a.generation - b.generation || a.number - b.number;
const byTime = (a: LoggedEntry, b: LoggedEntry): number => Date.parse(a.at) - Date.parse(b.at);

function listed(items: string[]): string {
  const more = items.length - MOST_LISTED;
  return items.slice(0, MOST_LISTED).join(', ') + (more > 0 ? ` and ${more} more` : '');
}

/** A database that has numbered nothing was either migrated just now from an earlier release, or is known to the log. */
function lacksPosition({ position, installation }: Backup, { numbered }: Log): boolean {
  if (!position) return true;
  const ours = numbered.filter((line) => line.installation === installation);
  const isKnown = ours.length > 0 && ours.every(({ generation }) => generation >= position.generation);
  return position.number === 0 && !isKnown;
}

/**
 * The upgrade took the installation's id from its oldest key or receiver. That may not be the backup's oldest, since an
 * account can be erased, or the first key made, between the backup and the upgrade.
 */
function installationOfOldBackup(backup: Backup, { numbered, unnumbered }: Log): string | undefined {
  const logged = [...new Set(numbered.map(({ installation }) => installation))];
  const derivedFromLoggedKey = (id: string): boolean =>
    unnumbered.some(
      (entry) =>
        entry.action === 'api_key.created' &&
        createHash('md5').update(String(entry.id)).digest('hex') === id.replaceAll('-', ''),
    );
  const namesKeyOfBackup = ({ entry }: NumberedLine): boolean =>
    typeof entry === 'object' && [entry.id, entry.actor.id].some((id) => id && backup.keys.has(id));
  const canDeriveNothing = backup.keys.size === 0 && backup.receivers.size === 0;
  return (
    logged.find((id) => id === backup.installation) ??
    logged.find((id) => backup.derivedInstallations.has(id)) ??
    numbered.find(namesKeyOfBackup)?.installation ??
    (backup.keys.size === 0 ? logged.find(derivedFromLoggedKey) : undefined) ??
    (canDeriveNothing && logged.length === 1 ? logged[0] : undefined)
  );
}

/** The ranges from `first` to `last` that `numbers`, which is sorted, lacks. */
function gapsIn(numbers: number[], first: number, last: number): string[] {
  const gaps = [];
  let next = first;
  for (const number of [...numbers, last + 1]) {
    if (number > next) gaps.push(number - 1 === next ? `${next}` : `${next} to ${number - 1}`);
    next = Math.max(next, number + 1);
  }
  return gaps;
}

/** `lines` must be sorted, and must begin with the generation of `base` if that is given. */
function missingFrom(lines: NumberedLine[], base: LogPosition | undefined): string[] {
  const oldest = base?.generation ?? lines[0]?.generation ?? 0;
  const lastNumbers = new Map<number, number>();
  for (const { generation, number } of lines.flatMap((line) => [line, line.follows ?? line]))
    if (generation >= oldest) lastNumbers.set(generation, Math.max(number, lastNumbers.get(generation) ?? 0));

  return [...lastNumbers].flatMap(([generation, last]) => {
    const own = lines.filter((line) => line.generation === generation);
    const isBase = generation === base?.generation;
    const numbers = own.filter(({ entry }) => entry).map(({ number }) => number);
    const gaps = gapsIn(numbers, isBase ? base.number + 1 : 1, last);
    const saysWhatItFollows = own.some(({ entry, follows }) => (base ? follows : !entry));
    return [
      ...(gaps.length > 0 ? [`Entries of generation ${generation} are missing: ${listed(gaps)}.`] : []),
      ...(isBase || saysWhatItFollows
        ? []
        : [`No "trail position" line says what came before generation ${generation}.`]),
    ];
  });
}

/** After a failover that lost commits, one number has two entries, and only their times can order them. */
function entriesOf(lines: NumberedLine[]): LoggedEntry[] {
  const entries = new Map<string, LoggedEntry>();
  const idAt = new Map<string, string>();
  let hasForked = false;
  for (const { generation, number, entry } of lines) {
    if (typeof entry !== 'object') continue;
    const position = `${generation} ${number}`;
    hasForked ||= (idAt.get(position) ?? entry.entry) !== entry.entry;
    idAt.set(position, entry.entry);
    if (!entries.has(entry.entry)) entries.set(entry.entry, entry);
  }
  return hasForked ? [...entries.values()].sort(byTime) : [...entries.values()];
}

/** The part of the log that applies to one kind of backup. */
interface Selection {
  /** Sorted. */
  lines: NumberedLine[];
  base?: LogPosition;
  unnumbered: LoggedEntry[];
  /**
   * A period in which a line could be lost without a gap in the numbers. The same is always true after the last
   * position.
   */
  unprotected?: { from: number; to: number };
  problems: string[];
  notes: string[];
}

function afterPosition(ours: NumberedLine[], base: LogPosition, backup: Backup): Selection {
  const lines = ours.filter(({ generation }) => generation >= base.generation);
  const problems = [];
  const reachesBack = lines.some((line) =>
    [line, line.follows ?? line].some(
      ({ generation, number }) => generation === base.generation && [0, 1].includes(number - base.number),
    ),
  );
  if (ours.length > 0 && !reachesBack)
    problems.push(
      `The log does not cover the time of the backup, which ends at entry ${base.number} of generation ${base.generation}.`,
    );

  // Starting the service begins a new generation, which would hide the entries that an unfinished restore left out.
  const { isHeld, isRestored, follows } = backup;
  const isLeftOut = (line: NumberedLine): boolean =>
    line.generation < base.generation && (!follows || byPosition(line, follows) > 0);
  if (isHeld && !isRestored && ours.some(isLeftOut))
    problems.push(
      'A process was started on this database before its restore had all entries. Restore the backup again.',
    );
  return { lines, base, unnumbered: [], problems, notes: [] };
}

function afterTime(ours: NumberedLine[], log: Log, since: number): Selection {
  const current = new Set(ours.filter(({ time }) => time >= since).map(({ generation }) => generation));
  const lines = ours.filter(({ generation }) => current.has(generation));
  const unnumbered = log.unnumbered.filter(({ at }) => Date.parse(at) >= since).sort(byTime);
  const upgradedAt = lines.reduce((first, { time }) => Math.min(first, time), Infinity);
  const [problems, notes]: [string[], string[]] = [[], []];
  if (log.beginsAt > since && log.beginsAt < Infinity)
    problems.push(`The log begins at ${isoOf(log.beginsAt)}, which is after --since.`);
  if (lines.length < ours.length)
    notes.push(
      'Numbered lines from before --since were passed over. Check that it is the time of the backup.',
    );
  notes.push(
    `${lines.length > 0 ? `Until ${isoOf(upgradedAt)} the` : 'The'} log is an earlier release's. Its lines have no numbers, so they cannot show a gap. ` +
      "0.3.0 logged no change of a receiver's filters or headers and no end time of a pause. Releases before it logged no change at all.",
  );
  return { lines, unnumbered, unprotected: { from: since, to: upgradedAt }, problems, notes };
}

/** `since` is the time of a backup of an earlier release, in milliseconds. */
export function checkLog(log: Log, backup: Backup, since?: number): CheckedLog {
  const base = backup.position;
  const isOld = lacksPosition(backup, log) || (since !== undefined && base?.number === 0);
  const installation = (isOld && installationOfOldBackup(backup, log)) || backup.installation;
  const ours = log.numbered.filter((line) => line.installation === installation).sort(byPosition);

  const problems = [];
  if (ours.length === 0 && log.numbered.length > 0) {
    const others = [...new Set(log.numbered.map((line) => line.installation))];
    problems.push(`The log is another installation's: ${listed(others)}.`);
  } else if (isOld ? log.beginsAt === Infinity : ours.length === 0) {
    problems.push('The log has no "trail" or "trail position" line of this service.');
  }
  if (isOld && since === undefined) {
    problems.push(
      'This backup is of an earlier release, or older than any change. Give the time just before it was taken, as --since.',
    );
    return { installation, entries: [], unnumbered: new Set(), needsSince: true, problems, notes: [] };
  }

  const selection = base && !isOld ? afterPosition(ours, base, backup) : afterTime(ours, log, since ?? 0);
  const { lines, unprotected, notes } = selection;
  if (!isOld && since !== undefined)
    notes.push('--since was not used: this backup knows its place in the log.');
  const later = lines.filter((line) => !selection.base || byPosition(line, selection.base) > 0);
  problems.push(...selection.problems, ...missingFrom(lines, selection.base));

  const unknown = later.filter(({ entry }) => entry === 'unknown').map(({ place }) => place);
  if (unknown.length > 0)
    problems.push(`This release does not understand the entries at ${listed(unknown)}.`);

  // A damaged line is harmless if an intact copy was found, or if a later position would show that it is missing.
  const whole = new Set(entriesOf(ours).map(({ entry }) => entry));
  const lastPositionAt = latestOf(lines.filter(({ entry }) => !entry));
  const mayBeLost = ({ time = Infinity, ...line }: DamagedLine): boolean =>
    (line.installation ?? installation) === installation &&
    !whole.has(line.entryId ?? '') &&
    time >= (unprotected?.from ?? -Infinity) &&
    (time > lastPositionAt || time < (unprotected?.to ?? -Infinity));
  const damaged = log.damaged.filter(mayBeLost).map(({ place }) => place);
  if (damaged.length > 0) problems.push(`These lines are cut or cannot be read: ${listed(damaged)}.`);

  const unnumbered = new Map(selection.unnumbered.map((entry) => [entry.entry, entry]));
  const last = later.at(-1) ?? selection.base;
  return {
    installation,
    entries: [...unnumbered.values(), ...entriesOf(later)],
    unnumbered: new Set(unnumbered.keys()),
    last: last && { generation: last.generation, number: last.number },
    endsAt: lines.length > 0 ? latestOf(lines) : undefined,
    problems,
    notes,
  };
}
