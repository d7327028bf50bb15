import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { isIPv4 } from 'node:net';
import dnsPacket, { type Answer } from 'dns-packet';

const RCODES = { noerror: 0, servfail: 2, nxdomain: 3, refused: 5 };
const MAX_CNAMES = 8;

export type DnsEntry =
  | string[]
  | { cname: string }
  /** Answers for one family, and never for the other. */
  | { addresses: string[]; silentOn: 'A' | 'AAAA' }
  /** Answers for A that long after AAAA. */
  | { addresses: string[]; lateMs: number }
  | 'nxdomain'
  | 'servfail'
  | 'silent';

/** How a server that is down treats every question. */
export type DnsOutage = 'silent' | 'servfail' | 'refused';

export interface DnsServer {
  /** `127.0.0.1:port` */
  address: string;
  queries: { name: string; type: string }[];
  /** Throws on any address but a loopback one, so that no test can be led off this machine. */
  set(name: string, entry: DnsEntry): void;
  /** Fails every question, whatever its name, until `comeBack`. */
  goDown(how: DnsOutage): void;
  comeBack(): void;
  /** Keeps every answer back until the returned function is called. */
  hold(): () => void;
  close(): Promise<void>;
}

/** A DNS server that follows CNAMEs, as a recursive one does. Unknown names are NXDOMAIN. */
export async function startDnsServer(): Promise<DnsServer> {
  const entries = new Map<string, DnsEntry>();
  const queries: DnsServer['queries'] = [];
  const socket = createSocket('udp4');
  let outage: DnsOutage | undefined;
  let held: (() => void)[] | undefined;
  let isOpen = true;
  socket.on('close', () => (isOpen = false));

  socket.on('message', (message, peer) => {
    const { id, questions = [] } = dnsPacket.decode(message);
    const [question] = questions;
    if (!question) return;
    const name = canonical(question.name);
    queries.push({ name, type: question.type });

    if (outage === 'silent') return;
    const reply = outage ? { rcode: RCODES[outage], answers: [] } : answer(entries, name, question.type);
    if (!reply) return;
    const flags = dnsPacket.RECURSION_DESIRED | dnsPacket.RECURSION_AVAILABLE | reply.rcode;
    const packet = dnsPacket.encode({ type: 'response', id, flags, questions, answers: reply.answers });
    const lateMs = question.type === 'A' && (entries.get(name) as { lateMs?: number } | undefined)?.lateMs;
    const send = () => isOpen && socket.send(packet, peer.port, peer.address);
    if (held) held.push(send);
    else if (lateMs) setTimeout(send, lateMs).unref();
    else send();
  });
  socket.bind(0, '127.0.0.1');
  await once(socket, 'listening');

  return {
    address: `127.0.0.1:${socket.address().port}`,
    queries,
    set(name, entry) {
      const stray = addressesOf(entry).find((address) => !isLoopback(address));
      if (stray !== undefined)
        throw new Error(`The test DNS server serves only loopback addresses: ${stray}`);
      entries.set(canonical(name), structuredClone(entry));
    },
    goDown: (how) => void (outage = how),
    comeBack: () => void (outage = undefined),
    hold() {
      const answers: (() => void)[] = (held = []);
      return () => {
        held = undefined;
        for (const send of answers) send();
      };
    },
    close: () => new Promise((resolve) => socket.close(resolve)),
  };
}

/** Undefined means no reply at all. The long TTL shows up any cache in the code under test. */
function answer(entries: Map<string, DnsEntry>, asked: string, type: string) {
  const answers: Answer[] = [];
  const ttl = 300;
  let name = asked;

  while (answers.length <= MAX_CNAMES) {
    const entry = entries.get(name) ?? 'nxdomain';
    if (entry === 'silent') return undefined;
    if (typeof entry === 'string') return { rcode: RCODES[entry], answers };
    if ('cname' in entry) {
      answers.push({ type: 'CNAME', name, ttl, data: entry.cname });
      name = canonical(entry.cname);
      continue;
    }
    if ('silentOn' in entry && entry.silentOn === type) return undefined;
    for (const data of addressesOf(entry)) {
      const family = isIPv4(data) ? 'A' : 'AAAA';
      if (family === type) answers.push({ type: family, name, ttl, data });
    }
    return { rcode: RCODES.noerror, answers };
  }
  return { rcode: RCODES.servfail, answers: [] };
}

function addressesOf(entry: DnsEntry): string[] {
  if (typeof entry === 'string' || 'cname' in entry) return [];
  return 'addresses' in entry ? entry.addresses : entry;
}

function isLoopback(address: string): boolean {
  return address === '::1' || (isIPv4(address) && address.startsWith('127.'));
}

function canonical(name: string): string {
  return name.toLowerCase().replace(/\.$/, '');
}
