import { BlockList, isIP, SocketAddress } from 'node:net';

export interface AddressRules {
  /** Allows 127.0.0.0/8 and ::1, but no IPv6 form that wraps them. */
  allowLoopback: boolean;
  /** More ranges to forbid. They win over `allowLoopback`. */
  blockedCidrs: string[];
}

export type Verdict = { allowed: true; loopback: boolean } | { allowed: false; reason: string };
export type Classifier = (address: string) => Verdict;

type Family = 'ipv4' | 'ipv6';

const isLoopback = matcher(['127.0.0.0/8', '::1/128']);

/** IPv6 is allowed only here, which rules out mapped, NAT64, unique-local, link-local and multicast forms. */
const isGlobalUnicast = matcher(['2000::/3']);

/** The IANA special-purpose registries (RFC 6890), plus multicast. */
const SPECIAL_RANGES = Object.entries({
  'this network (RFC 1122)': ['0.0.0.0/8'],
  'private (RFC 1918)': ['10.0.0.0/8', '172.16.0.0/12', '192.168.0.0/16'],
  'shared address space (RFC 6598)': ['100.64.0.0/10'],
  'link-local (RFC 3927, RFC 4291)': ['169.254.0.0/16', 'fe80::/10'],
  'unique local (RFC 4193)': ['fc00::/7'],
  'IETF protocol assignments (RFC 6890, RFC 2928)': ['192.0.0.0/24', '2001::/23'],
  'documentation (RFC 5737)': ['192.0.2.0/24', '198.51.100.0/24', '203.0.113.0/24'],
  'documentation (RFC 3849, RFC 9637)': ['2001:db8::/32', '3fff::/20'],
  '6to4 (RFC 3056, RFC 7526)': ['192.88.99.0/24', '2002::/16'],
  'benchmarking (RFC 2544)': ['198.18.0.0/15'],
  'multicast (RFC 5771, RFC 4291)': ['224.0.0.0/4', 'ff00::/8'],
  'reserved (RFC 1112)': ['240.0.0.0/4'],
}).map(([reason, cidrs]) => ({ reason, contains: matcher(cidrs) }));

/** Makes the pure function that says whether an address may be connected to, and if not, why. */
export function createClassifier({ allowLoopback, blockedCidrs }: AddressRules): Classifier {
  const isBlocked = matcher(blockedCidrs);

  return (text) => {
    const family = familyOf(text);
    if (!family) return forbidden('not a plain IP address');
    const address = new SocketAddress({ address: text, family });

    if (isBlocked(address)) return forbidden('blocked by the operator');
    if (isLoopback(address)) {
      return allowLoopback ? { allowed: true, loopback: true } : forbidden('loopback (RFC 1122, RFC 4291)');
    }
    const special = SPECIAL_RANGES.find((range) => range.contains(address));
    if (special) return forbidden(special.reason);
    if (family === 'ipv6' && !isGlobalUnicast(address)) return forbidden('not global unicast (RFC 4291)');
    return { allowed: true, loopback: false };
  };
}

/** True for `address/prefix`. A bare address is not a range. */
export function isCidr(text: string): boolean {
  return parseCidr(text) !== undefined;
}

function forbidden(reason: string): Verdict {
  return { allowed: false, reason };
}

/** Returns undefined for an address with a zone, such as `fe80::1%eth0`, because it names one of our own interfaces. */
function familyOf(text: string): Family | undefined {
  const version = text.includes('%') ? 0 : isIP(text);
  if (version === 0) return undefined;
  return version === 4 ? 'ipv4' : 'ipv6';
}

function parseCidr(text: string): { network: string; prefix: number; family: Family } | undefined {
  const [, network = '', digits] = /^([^/]+)\/(0|[1-9]\d{0,2})$/.exec(text) ?? [];
  const family = familyOf(network);
  const prefix = Number(digits);
  return family && prefix <= (family === 'ipv4' ? 32 : 128) ? { network, prefix, family } : undefined;
}

/** Each family has its own list, because in a shared list `::/0` would also match every IPv4 address. */
function matcher(cidrs: string[]): (address: SocketAddress) => boolean {
  const lists = { ipv4: new BlockList(), ipv6: new BlockList() };
  for (const text of cidrs) {
    const cidr = parseCidr(text);
    if (!cidr) throw new RangeError(`Not a CIDR range: ${text}`);
    lists[cidr.family].addSubnet(cidr.network, cidr.prefix, cidr.family);
  }
  return (address) => lists[address.family].check(address);
}
