/** A receiver's fields as they are typed, and the request that they make. */
import type { Receiver, ReceiverPatch } from '../api.js';
import { RUN_TYPES } from '../event-types.js';
import { ApiError } from '../http.js';
import { language } from '../i18n/index.js';
import { readableUrl } from '../urls.js';

export interface Form {
  url: string;
  description: string;
  event_types: Receiver['event_types'];
  /** Separated by line breaks or commas. */
  kinds: string;
  /** `Name: value` on each line. Null keeps the stored headers, which cannot be read. */
  headers: string | null;
  max_per_minute: string;
  max_concurrent: string;
  auto_recover: boolean;
}

export function formOf(receiver: Receiver | undefined): Form {
  return {
    url: readableUrl(receiver?.url ?? ''),
    description: receiver?.description ?? '',
    event_types: receiver?.event_types ?? RUN_TYPES,
    kinds: receiver?.kinds?.map((kind) => (/[,"]/.test(kind) ? JSON.stringify(kind) : kind)).join('\n') ?? '',
    headers: receiver?.header_names.length ? null : '',
    max_per_minute: String(receiver?.max_per_minute ?? ''),
    max_concurrent: String(receiver?.max_concurrent ?? ''),
    auto_recover: receiver?.auto_recover ?? true,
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

/** A kind that holds a comma is written in quotes. */
function kindsOf(text: string): string[] {
  const items = text.match(/\s*"(?:[^"\\\n]|\\["\\])*"|[^,\n]+/g) ?? [];
  return items.flatMap(
    (item) => /^"(.*)"$/.exec(item.trim())?.[1]?.replace(/\\(.)/g, '$1') ?? (item.trim() || []),
  );
}

/** Digits may be grouped by spaces, and in English also by commas. In Russian, a comma is the decimal separator. */
function limitOf(form: Form, field: 'max_per_minute' | 'max_concurrent'): number | null {
  const digits = form[field].replace(language.value === 'en' ? /\s|(?<=\d),(?=\d{3}\b)/g : /\s/g, '');
  if (!/^\d*$/.test(digits)) throw faultIn(field);
  return digits ? Number(digits) : null;
}

export const editedIn = (form: Form, before: Form): (keyof Form)[] =>
  (Object.keys(form) as (keyof Form)[]).filter((name) => String(form[name]) !== String(before[name]));

/** The request that sets these fields. */
export function patchOf(form: Form, names: (keyof Form)[]): ReceiverPatch {
  const all: ReceiverPatch = {
    ...form,
    description: form.description.trim() || null,
    kinds: form.kinds.trim() ? kindsOf(form.kinds) : null,
    headers: headersOf(form.headers ?? ''),
    max_per_minute: limitOf(form, 'max_per_minute'),
    max_concurrent: limitOf(form, 'max_concurrent'),
  };
  return Object.fromEntries(names.filter((name) => form[name] !== null).map((name) => [name, all[name]]));
}
