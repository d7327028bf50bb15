/** A receiver's client certificate: the files that hold it, and its expiry. */
import type { Receiver } from './api.js';
import { serverNow } from './http.js';

export interface Pem {
  certificate: string;
  private_key: string;
}

const WARNING_MS = 30 * 86_400_000;
/** Far more than the service accepts. A larger file was chosen by mistake, and is not read. */
const LARGEST_FILE = 100_000;

export const hasCertificate = (text: string): boolean => text.includes('-----BEGIN CERTIFICATE-----');
export const hasKey = (text: string): boolean => /-----BEGIN [A-Z ]*PRIVATE KEY-----/.test(text);
export const hasPassphrase = (text: string): boolean => /BEGIN ENCRYPTED|Proc-Type: *4,ENCRYPTED/.test(text);

/** Windows PowerShell saves text as UTF-16, which has a zero byte beside each ASCII character. */
async function textOf(file: File): Promise<string> {
  const text = file.size > LARGEST_FILE ? '' : await file.text().catch(() => '');
  return text.replace(/[\0\uFFFD]/g, '');
}

/** Sorts files by what they hold. A part that no file holds is left out, so the files can be chosen one at a time. */
export async function readPemFiles(files: File[]): Promise<{ parts: Partial<Pem>; notPem: string[] }> {
  const read = await Promise.all(files.map(async (file) => ({ name: file.name, text: await textOf(file) })));
  const texts = read.map(({ text }) => text);
  const certificate = texts.filter(hasCertificate).join('\n');
  const private_key = texts.filter((text) => hasKey(text) && !hasCertificate(text)).join('\n');
  return {
    // A file with both parts also clears the key that was given before it.
    parts: { ...(certificate && { certificate }), ...(texts.some(hasKey) && { private_key }) },
    notPem: read.filter(({ text }) => !hasCertificate(text) && !hasKey(text)).map(({ name }) => name),
  };
}

export function expiryOf({ client_certificate }: Receiver): 'expired' | 'expiring' | undefined {
  if (!client_certificate) return undefined;
  const leftMs = Date.parse(client_certificate.expires_at) - serverNow();
  if (leftMs <= 0) return 'expired';
  return leftMs <= WARNING_MS ? 'expiring' : undefined;
}
