/** Finds the audit log's lines in saved logs, whichever tool saved them, and keeps nothing else. */
import { createHash } from 'node:crypto';
import { stripVTControlCharacters } from 'node:util';
import { z } from 'zod';
import { ACTOR_TYPES, AUDIT_ACTIONS, type LoggedEntry, type LogPosition, SERVICE } from '../domain/audit.js';

export interface NumberedLine extends LogPosition {
  installation: string;
  /** When it was logged, in milliseconds. */
  time: number;
  /** Absent on a line that only gives the position. `unknown` means that this release does not understand the entry. */
  entry?: LoggedEntry | 'unknown';
  follows?: LogPosition;
  /** The file and the line's number in it. */
  place: string;
}

/** A line that looks like an audit line, but cannot be parsed. */
export interface DamagedLine {
  place: string;
  /** The line's own time, or else the next line's time. Absent if neither is known. */
  time?: number;
  installation?: string;
  entryId?: string;
}

export interface Log {
  numbered: NumberedLine[];
  /** Entries that 0.3.0 logged, which have no number and no installation id. */
  unnumbered: LoggedEntry[];
  damaged: DamagedLine[];
  /** The time of the service's earliest line of any kind. */
  beginsAt: number;
}

export const emptyLog = (): Log => ({ numbered: [], unnumbered: [], damaged: [], beginsAt: Infinity });

/** Only known prefixes are removed, so text that another program quotes is never mistaken for one of our lines. */
const PREFIXES = [
  // docker compose logs
  /^[\w.-]+ +\| /,
  // kubectl logs --prefix
  /^\[pod\/\S+\] /,
  // journalctl, with any of its short forms of the time
  /^(\w{3} [ \d]\d [\d:.]+|\d{4}-\S+|\w{3} \d{4}-\S+ \S+ \S+) \S+ [^\s{:]+: /,
  // --timestamps, and the files of a Kubernetes node
  /^\d{4}-\d\d-\d\dT\S+ (std(out|err) F )?/,
];

/** An entry's fields come before `msg`, so a truncated line may have only the first of those fields, or none. */
const LOOKS_LIKE_TRAIL =
  /"msg":"trail|"installation":"|"entry":"|"hostname":"[^"]*","(at|action)":|^\{"level":"info"(?!.*"hostname":"[^"]*","\w+":)/;

const moment = z.iso.datetime({ offset: true });
const position = z.object({ generation: z.int().positive(), number: z.int().nonnegative() });
const numbering = position.extend({ installation: z.guid(), follows: position.optional() });
/** Ids and names go into the commands that a restore prints, so they must be safe to paste into a shell. */
const name = z.string().regex(/^[\w.:@[\]-]+$/);

const entry = z
  .object({
    entry: z.guid(),
    at: moment,
    action: z.enum(AUDIT_ACTIONS),
    account_id: name.nullable(),
    id: name.nullable(),
    receiver_id: z.guid().optional(),
    actor: z.object({ type: z.enum(ACTOR_TYPES), id: z.string().nullable(), name: z.string().nullish() }),
    fields: z.array(z.string()),
    until: moment.optional(),
    host: name.optional(),
  })
  .refine(({ action, account_id }) => account_id !== null || /^(hold|event_type)\./.test(action))
  .refine(
    ({ action, id }) =>
      action === 'account.erased' ||
      action === 'links.ended' ||
      (/^(event_type|link)\./.test(action) ? id !== null : z.guid().safeParse(id).success),
  );

type Fields = Record<string, unknown>;

function parse(text: string): Fields | undefined {
  try {
    return text.startsWith('{') ? (JSON.parse(text) as Fields) : undefined;
  } catch {
    return undefined;
  }
}

/** Removes what the log tool added, and returns what the program wrote. */
function unwrap(line: string): { text: string; fields?: Fields } {
  const plain = stripVTControlCharacters(line).trim();
  const text = PREFIXES.reduce((rest, prefix) => rest.replace(prefix, ''), plain);
  const fields = parse(text);
  // Docker's json-file has `log`. journalctl's JSON has `MESSAGE`, as bytes if it holds a control character.
  const inner = fields?.log ?? fields?.MESSAGE;
  if (Array.isArray(inner)) return unwrap(Buffer.from(inner as number[]).toString());
  return typeof inner === 'string' ? unwrap(inner) : { text, fields };
}

/** The time of a line that the service's logger wrote. */
function timeOf({ level, time, pid, hostname }: Fields): number | undefined {
  const isOurs = [level, time, hostname].every((each) => typeof each === 'string') && typeof pid === 'number';
  return (isOurs && Date.parse(time as string)) || undefined;
}

function damageOf(text: string, place: string): DamagedLine | undefined {
  const unescaped = text.replaceAll('\\"', '"');
  if (!LOOKS_LIKE_TRAIL.test(unescaped)) return undefined;
  const valueOf = (field: string): string | undefined =>
    new RegExp(`"${field}":"([^"]+)"`).exec(unescaped)?.[1];
  const time = Date.parse(valueOf('time') ?? '') || undefined;
  return { place, time, installation: valueOf('installation'), entryId: valueOf('entry') };
}

/** A line of 0.3.0 names no actor. Its id is derived from its content, so a duplicate line gets the same id. */
function fromUnnumbered({ time, action, account_id, id = null, host }: Fields): LoggedEntry | undefined {
  const hash = createHash('sha256').update(JSON.stringify([time, action, account_id, id]));
  return entry.safeParse({
    entry: hash.digest('hex').replace(/^(.{8})(.{4})(.{4})(.{4})(.{12}).*/, '$1-$2-$3-$4-$5'),
    at: time,
    action: action === 'receiver.moved' ? 'receiver.updated' : action,
    account_id,
    id,
    receiver_id: String(action).startsWith('receiver.') ? id : undefined,
    actor: SERVICE,
    fields: [],
    host: host ?? undefined,
  }).data;
}

/** Returns whether the line could be parsed. */
function addTrailLine(log: Log, fields: Fields, time: number, place: string): boolean {
  if (fields.msg === 'trail' && !('installation' in fields || 'number' in fields)) {
    const found = fromUnnumbered(fields);
    if (found) log.unnumbered.push(found);
    return Boolean(found);
  }
  const { data } = numbering.safeParse(fields);
  const found = fields.msg === 'trail' ? (entry.safeParse(fields).data ?? 'unknown') : undefined;
  if (data) log.numbered.push({ ...data, time, entry: found, place });
  return Boolean(data);
}

/** Adds the lines of one file to `log`. */
export async function readLog(
  log: Log,
  file: string,
  lines: AsyncIterable<string> | Iterable<string>,
): Promise<void> {
  let count = 0;
  const undated: DamagedLine[] = [];
  for await (const line of lines) {
    const place = `${file}:${++count}`;
    const { text, fields } = unwrap(line);
    const time = fields && timeOf(fields);
    if (fields && time) {
      log.beginsAt = Math.min(log.beginsAt, time);
      for (const damaged of undated.splice(0)) damaged.time = time;
      const isTrail = fields.msg === 'trail' || fields.msg === 'trail position';
      if (!isTrail || addTrailLine(log, fields, time, place)) continue;
    } else if (fields && !/"msg\\?":\\?"trail/.test(text)) continue;

    const damaged = damageOf(text, place);
    if (damaged) log.damaged.push(damaged);
    if (damaged && !damaged.time) undated.push(damaged);
  }
}
