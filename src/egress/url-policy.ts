import { isIP } from 'node:net';
import type { Classifier } from './address-classifier.js';

const MAX_URL_LENGTH = 2048;
/** Parsing can shorten a URL, so the limit on input is looser than the one on the stored form. */
const MAX_INPUT_LENGTH = 4 * MAX_URL_LENGTH;
const MAX_HOST_LENGTH = 253;
const DNS_NAME = /^[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*$/;

/** What the customer is told. Each sentence says what to change, and none repeats the input. */
export const URL_PROBLEMS = {
  empty: 'Give the URL of your receiver, such as https://example.com/webhooks.',
  tooLong: 'Shorten the URL to 2,048 characters or fewer, counted after percent-encoding.',
  whitespace: 'Remove the space, tab or line break inside the URL, or write a space as %20.',
  invisible: 'Remove the control or invisible character from the URL; typing the URL afresh usually does it.',
  backslash: 'Replace the backslash in the URL with a forward slash, or write it as %5C.',
  missingScheme: 'Start the URL with https://, which is missing.',
  notHttps: 'Use https:// in the URL: events are sent only over TLS.',
  missingHost: 'Put a host name right after https://.',
  credentials: 'Remove the user name, password and @ from the URL; verify the signature instead.',
  fragment: 'Remove the # and what follows it from the URL, or write it as %23.',
  malformed: 'Check the host and port of the URL: they could not be read.',
  invalidHost: 'Correct the host name: it takes letters, digits and hyphens, in parts of 1 to 63 characters.',
  port: 'Remove the port from the URL: events are sent only to port 443.',
  localhost: 'Use a public host name instead of localhost; a tunnel can give your own machine one.',
  forbiddenAddress: 'Use a public host: the IP address in the URL is private, reserved or blocked.',
  forbiddenName:
    'Point the host name at a public address: it resolves only to private, reserved or blocked ones.',
} as const;

/**
 * Applies every rule that needs no DNS. A name that passes has still to be judged by what it resolves to,
 * with `permittedAddresses`.
 */
export function checkUrl(input: string, classify: Classifier): { url: URL } | { problem: string } {
  const text = input.trim();
  const problem = problemInText(text);
  if (problem) return { problem };
  if (!URL.canParse(text)) return { problem: URL_PROBLEMS.malformed };

  const url = new URL(text);
  if (url.href.length > MAX_URL_LENGTH) return { problem: URL_PROBLEMS.tooLong };
  if (url.port === '0') return { problem: URL_PROBLEMS.port };

  const host = hostOf(url);
  if (!isIP(host) && (host.length > MAX_HOST_LENGTH || !DNS_NAME.test(host))) {
    return { problem: URL_PROBLEMS.invalidHost };
  }
  const fixed = fixedAddresses(host);
  if (fixed && permittedAddresses(url, fixed, classify).length === 0) {
    const hostProblem = isIP(host) ? URL_PROBLEMS.forbiddenAddress : URL_PROBLEMS.localhost;
    return { problem: problemUnlessLoopback(url) ?? hostProblem };
  }
  return { url };
}

/** Looks for what `new URL` would drop or repair in silence, such as a tab or an empty `@` or `#`. */
function problemInText(text: string): string | undefined {
  if (text === '') return URL_PROBLEMS.empty;
  if (text.length > MAX_INPUT_LENGTH) return URL_PROBLEMS.tooLong;
  if (/\s/.test(text)) return URL_PROBLEMS.whitespace;
  if (/[\p{Cc}\p{Cf}\p{Cs}]/u.test(text)) return URL_PROBLEMS.invisible;
  if (/^[^?]*\\/.test(text)) return URL_PROBLEMS.backslash;

  const [, scheme, authority] = /^([a-z][a-z0-9+.-]*):\/\/([^/?#]*)/i.exec(text) ?? [];
  if (!scheme) return URL_PROBLEMS.missingScheme;
  if (!/^https?$/i.test(scheme)) return URL_PROBLEMS.notHttps;
  if (!authority) return URL_PROBLEMS.missingHost;
  if (authority.includes('@')) return URL_PROBLEMS.credentials;
  if (text.includes('#')) return URL_PROBLEMS.fragment;
  return undefined;
}

/** Plain `http` and ports other than 443 are for loopback hosts only. This is what any other host is told. */
export function problemUnlessLoopback(url: URL): string | undefined {
  if (url.protocol !== 'https:') return URL_PROBLEMS.notHttps;
  return url.port === '' ? undefined : URL_PROBLEMS.port;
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
