/** A receiver's fields as they are typed, and the request that they make. */
import { JsonText } from '../../../src/domain/json-text.js';
import type { Receiver, ReceiverFields } from '../api.js';
import type { Pem } from '../certificate.js';
import { type Chat, chatIdIn, chatOf, chatTemplate, chatUrl, isChatHost } from '../chats.js';
import { areRuns, RUN_TYPES } from '../event-types.js';
import { filterOf, type Row, type RowFault, rowsOf } from '../filter-rows.js';
import { ApiError } from '../http.js';
import { language } from '../i18n/index.js';
import { indented, typedJson } from '../json.js';
import { doubtAbout, readableUrl } from '../urls.js';
import type { Stored } from './props.js';

export type OAuthForm = Record<'token_url' | 'client_id' | 'client_secret' | 'scope', string>;

export interface Form {
  /** If this is set, it makes the URL and the template. */
  chat: Chat | undefined;
  url: string;
  description: string;
  event_types: Receiver['event_types'];
  /** Separated by line breaks or commas. */
  kinds: string;
  /** Rows, or JSON. */
  filter: Row[] | string;
  template: string;
  /** `Name: value` on each line. Null keeps the stored headers, which cannot be read. */
  headers: string | null;
  asymmetric: boolean;
  /** In these two, `kept` keeps what is stored, whose secret part cannot be read. Null removes it. */
  client_certificate: Pem | 'kept' | null;
  oauth: OAuthForm | 'kept' | null;
  max_per_minute: string;
  max_concurrent: string;
  auto_recover: boolean;
  ordered: boolean;
  paused: boolean;
}

export type FieldName = Exclude<keyof Form, 'chat'>;

const typedOf = (json: JsonText | null): string => (json ? indented(json) : '');

export function formOf(receiver: Receiver | undefined): Form {
  const { filter = null, template = null } = receiver ?? {};
  return {
    chat: receiver && chatOf(receiver),
    url: readableUrl(receiver?.url ?? ''),
    description: receiver?.description ?? '',
    event_types: receiver?.event_types ?? RUN_TYPES,
    kinds: receiver?.kinds?.map((kind) => (/[,"]/.test(kind) ? JSON.stringify(kind) : kind)).join('\n') ?? '',
    filter: rowsOf(filter) ?? typedOf(filter),
    template: typedOf(template),
    headers: receiver?.header_names.length ? null : '',
    asymmetric: receiver?.asymmetric ?? false,
    client_certificate: receiver?.client_certificate ? 'kept' : null,
    oauth: receiver?.oauth ? 'kept' : null,
    max_per_minute: String(receiver?.max_per_minute ?? ''),
    max_concurrent: String(receiver?.max_concurrent ?? ''),
    auto_recover: receiver?.auto_recover ?? true,
    ordered: receiver?.ordered ?? false,
    paused: false,
  };
}

const linesOf = (text: string): string[] => text.split('\n').flatMap((line) => line.trim() || []);

export const faultIn = (field: string, reason?: string): ApiError =>
  new ApiError('validation_failed', [{ field, message: '', reason }]);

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

function objectIn(text: string, field: FieldName): JsonText | null {
  if (!text.trim()) return null;
  const json = typedJson(text);
  if (!json?.members) throw faultIn(field);
  return json;
}

/** What the filter's rows make. Undefined if the filter is typed as JSON. */
export const filterIn = ({ filter }: Form): JsonText | RowFault | undefined =>
  typeof filter === 'string' ? undefined : filterOf(filter, language.value === 'ru');

function sentFilter(form: Form): JsonText | null {
  const made = filterIn(form) ?? objectIn(form.filter as string, 'filter');
  if (made === null || made instanceof JsonText) return made;
  throw faultIn(`filter.${made.row}`, made.reason);
}

function sentUrl({ chat, url }: Form): string {
  const made = chat ? chatUrl(chat.service, chat.address) : url;
  if (made === undefined) throw faultIn('address');
  return made;
}

function sentTemplate({ chat, template, event_types }: Form): JsonText | null {
  if (!chat) return objectIn(template, 'template');
  const chatId = chatIdIn(chat.chatId);
  if (chat.service === 'Telegram' && !chatId) throw faultIn('chatId');
  return chatTemplate(chat.service, areRuns(event_types) ? 'run' : 'data', chatId);
}

/** How each field of the request is made. Each throws an `ApiError` if what was typed cannot be sent. */
const FIELDS: { [Name in FieldName]: (form: Form) => ReceiverFields[Name] } = {
  url: sentUrl,
  description: (form) => form.description.trim() || null,
  event_types: (form) => form.event_types,
  kinds: (form) => (form.kinds.trim() ? kindsOf(form.kinds) : null),
  filter: sentFilter,
  template: sentTemplate,
  headers: (form) => (form.headers === null ? undefined : headersOf(form.headers)),
  asymmetric: (form) => form.asymmetric,
  client_certificate: (form) => (form.client_certificate === 'kept' ? undefined : form.client_certificate),
  oauth: (form) => (form.oauth === 'kept' ? undefined : form.oauth),
  max_per_minute: (form) => limitOf(form, 'max_per_minute'),
  max_concurrent: (form) => limitOf(form, 'max_concurrent'),
  auto_recover: (form) => form.auto_recover,
  ordered: (form) => form.ordered,
  paused: (form) => form.paused,
};

export const editedIn = (form: Form, before: Form): FieldName[] =>
  (Object.keys(FIELDS) as FieldName[]).filter(
    (name) => JSON.stringify(FIELDS[name](form)) !== JSON.stringify(FIELDS[name](before)),
  );

export const CREDENTIALS = ['headers', 'client_certificate', 'oauth'] as const;

/** Whether the form leaves this stored credential as it is. */
export const keeps = (form: Form, name: (typeof CREDENTIALS)[number]): boolean =>
  form[name] === (name === 'headers' ? null : 'kept');

function hostOf({ chat, url }: Form): string | undefined {
  const typed = (chat ? chatUrl(chat.service, chat.address) : url) ?? '';
  return URL.canParse(typed) ? new URL(typed).hostname : undefined;
}

export const movesHost = (form: Form, before: Form): boolean =>
  ![undefined, hostOf(before)].includes(hostOf(form));

/** A likely mistake in a server's URL. */
export function doubtIn({ chat, url, template }: Form, before: Form): ReturnType<typeof doubtAbout> {
  if (chat) return undefined;
  if (isChatHost(url) && !template.trim()) return 'chat';
  return url === before.url ? undefined : doubtAbout(url);
}

/** The reason of the fault that stops the first submit of a doubtful URL. */
export const UNCONFIRMED = 'unconfirmed';

export function hasTwoAuthorizations({ oauth, headers }: Form, stored: Stored | undefined): boolean {
  const lines = headers === null ? (stored?.header_names ?? []) : linesOf(headers);
  return oauth !== null && lines.some((line) => /^authorization\s*(:|$)/i.test(line));
}

/** The request that sets these fields. */
export const patchOf = (form: Form, names: FieldName[]): ReceiverFields =>
  Object.fromEntries(names.map((name) => [name, FIELDS[name](form)]));
