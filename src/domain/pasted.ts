/** Finds what can be looked up in pasted text, such as a customer's message, a log line or a link. */

const UUID = /(?<![\da-f])([\da-f]{8})-?([\da-f]{4})-?([\da-f]{4})-?([\da-f]{4})-?([\da-f]{12})(?![\da-f])/gi;
/** It has a scheme, or a dot before its first slash. */
const IS_URL = /:\/\/|^[^./]*\.[^/]*\//;
/** The rest of a URL's path and query is the customer's own, so its words name nothing of ours. */
const NAMED_IN_URL = /(?:\/accounts\/|[?&](?:account|account_id|host)=)([^/?&#]+)/g;
const IS_SECRET = /whsec_|olesa_(key|link|view)_/;
const WORD = /[\p{L}\d_][\p{L}\d_.:@-]{0,254}/gu;

export interface Terms {
  ids: string[];
  /** The ids outside URLs. An id in a URL may be a token. */
  quotedIds: string[];
  /** Each may be an account's id. */
  words: string[];
  hosts: string[];
}

const chunksIn = (pasted: string): string[] =>
  pasted
    .replace(/\p{Cf}/gu, '')
    .replaceAll('\\/', '/')
    .match(/[^\s"'`«»“”‘’<>(){},;|\\]+/g) ?? [];

const idsIn = (chunks: string[]): string[] => [
  ...new Set([...chunks.join(' ').matchAll(UUID)].map((parts) => parts.slice(1).join('-').toLowerCase())),
];

/** A scheme with all that comes before it, or a label such as `url=`. */
const BEFORE_HOST = /^.*?:\/\/|^\w+(=|:(?!\d))/;

function hostOf(chunk: string): string {
  const authority = chunk.replace(BEFORE_HOST, '').replace(/[/?#].*/, '');
  return /^\[[^\]]+\]|^[\p{L}\d_.-]+/u.exec(authority.slice(authority.lastIndexOf('@') + 1))?.[0] ?? '';
}

/** The host of a URL, or a host by itself. Any other text comes back as it is, for the API to refuse. */
export function hostIn(pasted: string): string {
  const chunks = chunksIn(pasted);
  const [only, another] = chunks.length > 1 ? chunks.filter((chunk) => IS_URL.test(chunk)) : chunks;
  return (only && !another && hostOf(only)) || pasted;
}

/** An account's id may have a colon or end in a dot, and so may a label or a sentence. So each reading is tried. */
function readingsOf(word: string): string[] {
  const bare = word.replace(/[.:-]+$/, '');
  return [word, bare, bare.slice(bare.indexOf(':') + 1)];
}

export function termsIn(pasted: string): Terms {
  const chunks = chunksIn(pasted);
  const urls = chunks.filter((chunk) => IS_URL.test(chunk));
  const others = chunks.filter((chunk) => !IS_URL.test(chunk) && !IS_SECRET.test(chunk));
  const named = [...urls.join('#').matchAll(NAMED_IN_URL)].map(
    ([, value = '']) => new URLSearchParams(`value=${value}`).get('value') ?? '',
  );
  const words = ([...others, ...named].join(' ').match(WORD) ?? []).flatMap(readingsOf);
  // A host covers its subdomains, so a word with no dot, such as "com", counts only when it stands alone.
  const hosts = [
    ...urls,
    ...words.filter((word) => word.includes('.')),
    ...(chunks.length === 1 ? others : []),
  ];
  return {
    ids: idsIn(chunks),
    quotedIds: idsIn(others),
    words: [...new Set(words)],
    hosts: [...new Set(hosts.map(hostOf))],
  };
}
