import { isIP } from 'node:net';
import type { UrlProblem } from '../domain/url-problems.js';
import type { Classifier } from './address-classifier.js';

const MAX_URL_LENGTH = 2048;
/** Parsing can shorten a URL, so the limit on input is looser than the one on the stored form. */
const MAX_INPUT_LENGTH = 4 * MAX_URL_LENGTH;
const MAX_HOST_LENGTH = 253;
const DNS_NAME = /^[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*$/;

/** Matches text before the scheme, or a stray quote or bracket at either end. */
const SURROUNDED =
  /^(?!\p{C}|https?:\/\/)[^?]*https?:\/\/|^["'`<«“„‘[(]|["`>»”“’][,;.]?$|^[^']*'[,;]?$|^[^(]*\)$/iu;

/** A query may hold other URLs anywhere, and the URL's own origin as a parameter's value. */
function isDoubled(text: string, origin: string): boolean {
  const between = text.split(origin).slice(1, -1);
  return /^[^?]+https?:\/\//i.test(text) || between.some((part) => !/[=,;:|]$/.test(part));
}

/** Applies every rule that needs no DNS. The addresses of a name must still be checked with `permittedAddresses`. */
export function checkUrl(input: string, classify: Classifier): { url: URL } | { problem: UrlProblem } {
  const text = input.trim();
  const problem = problemInText(text);
  if (problem) return { problem };
  if (!URL.canParse(text)) return { problem: 'malformed' };

  const url = new URL(text);
  if (url.href.length > MAX_URL_LENGTH) return { problem: 'too_long' };
  if (url.port === '0') return { problem: 'port' };

  const host = hostOf(url);
  if (!isIP(host) && (host.length > MAX_HOST_LENGTH || !DNS_NAME.test(host))) {
    return { problem: 'invalid_host' };
  }
  const fixed = fixedAddresses(host);
  if (fixed && permittedAddresses(url, fixed, classify).length === 0) {
    const hostProblem = isIP(host) ? 'forbidden_address' : 'localhost';
    return { problem: problemUnlessLoopback(url) ?? hostProblem };
  }
  return { url };
}

/** Looks for what `new URL` would silently drop or repair, such as a tab or an empty `@` or `#`. */
function problemInText(text: string): UrlProblem | undefined {
  if (text === '') return 'empty';
  if (text.length > MAX_INPUT_LENGTH) return 'too_long';
  if (SURROUNDED.test(text)) return 'surrounded';
  if (/\s/.test(text)) return 'whitespace';
  if (/[\p{Cc}\p{Cf}\p{Cs}\p{Default_Ignorable_Code_Point}\u2800]/u.test(text)) return 'invisible';
  if (/^[^?]*\\/.test(text)) return 'backslash';

  const [, scheme, authority] = /^([a-z][a-z0-9+.-]*):\/\/([^/?#]*)/i.exec(text) ?? [];
  if (!scheme) return 'missing_scheme';
  if (!/^https?$/i.test(scheme)) return 'not_https';
  if (!authority) return 'missing_host';
  if (isDoubled(text, `${scheme}://${authority}`)) return 'doubled';
  if (authority.includes('@')) return 'credentials';
  if (text.includes('#')) return 'fragment';
  return undefined;
}

/** Only loopback hosts may use plain `http` or a port other than 443. Returns the problem for any other host. */
export function problemUnlessLoopback(url: URL): UrlProblem | undefined {
  if (url.protocol !== 'https:') return 'not_https';
  return url.port === '' ? undefined : 'port';
}

/** Those of `addresses` that a request for `url` may connect to, in order and without repeats. */
export function permittedAddresses(url: URL, addresses: string[], classify: Classifier): string[] {
  const loopbackOnly = problemUnlessLoopback(url) !== undefined;
  return [...new Set(addresses)].filter((address) => {
    const verdict = classify(address);
    return verdict.allowed && (verdict.loopback || !loopbackOnly);
  });
}

/** The host as DNS and TLS want it: without an IPv6 literal's brackets or a name's trailing dot. */
export function hostOf(url: URL): string {
  return url.hostname.replace(/^\[|[\].]$/g, '');
}

/** The addresses of a host that never goes to DNS: an IP literal, or a localhost name (RFC 6761). */
export function fixedAddresses(host: string): string[] | undefined {
  if (isIP(host)) return [host];
  return host === 'localhost' || host.endsWith('.localhost') ? ['127.0.0.1', '::1'] : undefined;
}
