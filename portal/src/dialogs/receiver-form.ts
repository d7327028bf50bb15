/** A receiver's fields as they are typed, and the request that they make. */
import type { Receiver, ReceiverPatch } from '../api.js';
import { RUN_TYPES } from '../event-types.js';
import { ApiError } from '../http.js';

export interface Form {
  url: string;
  description: string;
  event_types: Receiver['event_types'];
  /** One on each line. */
  kinds: string;
  /** `Name: value` on each line. Null leaves the stored ones, which cannot be read, as they are. */
  headers: string | null;
  max_per_minute: string;
  max_concurrent: string;
  auto_recover: boolean;
}

export function formOf(receiver: Receiver | undefined): Form {
  return {
    url: receiver?.url ?? '',
    description: receiver?.description ?? '',
    event_types: receiver?.event_types ?? RUN_TYPES,
    kinds: receiver?.kinds?.join('\n') ?? '',
    headers: receiver?.header_names.length ? null : '',
    max_per_minute: String(receiver?.max_per_minute ?? ''),
    max_concurrent: String(receiver?.max_concurrent ?? ''),
    auto_recover: receiver?.auto_recover ?? false,
  };
}

const linesOf = (text: string): string[] => text.split('\n').flatMap((line) => line.trim() || []);

const faultIn = (field: keyof Form): ApiError => new ApiError('validation_failed', [{ field, message: '' }]);

function headersOf(text: string): Record<string, string> {
  const pairs = linesOf(text).map((line) => /^([^:]+):(.*)$/.exec(line)?.slice(1) ?? []);
  const headers = Object.fromEntries(pairs.filter((pair) => pair.length === 2)) as Record<string, string>;
  if (Object.keys(headers).length < pairs.length) throw faultIn('headers');
  return headers;
}

/** Spaces may group the digits. */
function limitOf(form: Form, field: 'max_per_minute' | 'max_concurrent'): number | null {
  const digits = form[field].replace(/\s/g, '');
  if (!/^\d*$/.test(digits)) throw faultIn(field);
  return digits ? Number(digits) : null;
}

/** Only what was edited, so that it undoes no one else's edit, and a URL whose DNS broke is not checked. */
export function changesOf(form: Form, before: Form): ReceiverPatch {
  const all: ReceiverPatch = {
    ...form,
    description: form.description.trim() || null,
    kinds: form.kinds.trim() ? linesOf(form.kinds) : null,
    headers: headersOf(form.headers ?? ''),
    max_per_minute: limitOf(form, 'max_per_minute'),
    max_concurrent: limitOf(form, 'max_concurrent'),
  };
  const names = (Object.keys(form) as (keyof Form)[]).filter(
    (name) => String(form[name]) !== String(before[name]),
  );
  return Object.fromEntries(names.map((name) => [name, all[name]]));
}
