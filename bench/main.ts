import { availableParallelism, cpus } from 'node:os';
import { OwnServers } from '../test/support/own-servers.js';
import { accepting } from './accepting.js';
import { dead } from './age/dead.js';
import { graphile } from './age/graphile.js';
import { journal } from './age/journal.js';
import { snapshot } from './age/snapshot.js';
import { timeouts } from './age/timeouts.js';
import { backlog } from './backlog.js';
import { CHOICES } from './choices.js';
import { commits } from './commits.js';
import { consoleRequests } from './console.js';
import { direct, distantDatabase, manyAccounts } from './direct.js';
import { fairness } from './fairness.js';
import { fanOut } from './fan-out.js';
import { feed } from './feed.js';
import { importReceivers } from './import.js';
import { Lab } from './lab.js';
import { load } from './load.js';
import { type Figure, progress } from './measure.js';
import { MODES, neighbours } from './neighbours/sections.js';
import { processes } from './processes.js';
import { recovery } from './recovery.js';
import { security } from './security.js';
import { size } from './size.js';
import { speed } from './speed.js';
import { upgrade } from './upgrade.js';
import { waiting } from './waiting.js';

const SECTIONS: Record<string, (lab: Lab) => Promise<Figure[]>> = {
  speed,
  'direct-one': direct,
  'direct-many': manyAccounts,
  'direct-distant': distantDatabase,
  'direct-fan-out': fanOut,
  security,
  processes,
  accepting,
  ...CHOICES,
  fairness,
  backlog,
  size,
  console: consoleRequests,
  recovery,
  waiting,
  feed,
  load,
  commits,
  upgrade,
  import: importReceivers,
  'age-snapshot': snapshot,
  'age-graphile': graphile,
  'age-journal': journal,
  'age-dead': dead,
  'age-timeouts': timeouts,
};

const REAL_TEMPORAL = '--real-temporal';
/** `--workflow` or `--direct` runs `neighbours` in only that mode. */
const flagOf = (mode: string): string => `--${mode}`;
const FLAGS = [REAL_TEMPORAL, ...MODES.map(flagOf)];
const modes = MODES.filter((mode) => process.argv.includes(flagOf(mode)));
const sections = [...Object.entries(SECTIONS), ...neighbours(modes.length > 0 ? modes : MODES)];

/** A section such as `age-dead` is selected by its full name or by its group, `age`. */
const namesOf = (section: string): string[] => [section.replace(/-.*/, ''), section];
const NAMES = [...new Set(sections.flatMap(([name]) => namesOf(name)))];

const wanted = process.argv.slice(2).filter((name) => !FLAGS.includes(name));
if (wanted.some((name) => !NAMES.includes(name))) {
  console.error(`Usage: npm run bench -- [${[...FLAGS, ...NAMES].join('] [')}]`);
  process.exit(2);
}

const figures: Figure[] = [];
for (const [name, section] of sections) {
  if (wanted.length > 0 && !namesOf(name).some((each) => wanted.includes(each))) continue;
  const lab = await new Lab(new OwnServers(process.argv.includes(REAL_TEMPORAL))).start();
  // A full run takes over an hour, so one broken section must not cost the others' figures.
  const found = await section(lab)
    .catch((error: unknown): Figure[] => (console.error(error), [{ name, value: 'broke off', holds: false }]))
    .finally(() => lab.stop());
  for (const { name, value } of found) progress(`${name}: ${value}`);
  figures.push(...found);
}

progress('');
console.log(
  `${availableParallelism()} × ${cpus()[0]?.model ?? 'unknown processor'}, Node ${process.version}\n`,
);
const rows = figures.map(({ name, value, target = '', holds }) => [
  name,
  value,
  target,
  holds === false ? 'FAILED' : '',
]);
const widths = [0, 1, 2, 3].map((column) => Math.max(...rows.map((row) => row[column]?.length ?? 0)));
for (const row of rows)
  console.log(
    row
      .map((cell, column) => cell.padEnd(widths[column] ?? 0))
      .join('  ')
      .trimEnd(),
  );
if (figures.some(({ holds }) => holds === false)) process.exitCode = 1;
