import type { AuditEntry } from './api.js';
import type { Texts } from './i18n/en.js';

/** What happened, and the names of the fields that changed. Each page has its own `title` for the entry's action. */
export function describeChange(
  { action, fields }: { action: string } & Pick<AuditEntry, 'fields'>,
  title: string,
  t: Texts['audit'],
): [happened: string, changed: string] {
  // The log has the same entry for a new pause with an end as for a change of that end.
  if (fields.includes('paused_until')) return [t.pausedWithEnd, ''];
  const labels: Partial<Record<string, string>> = t.fields;
  const changed = action === 'receiver.secret_rotated' ? [] : fields;
  return [title, changed.map((field) => labels[field] ?? field).join(', ')];
}
