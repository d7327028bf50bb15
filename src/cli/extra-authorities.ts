import { X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { UserError } from '#receiver/cli/user-error.js';

const CERTIFICATE = /^\uFEFF?-----BEGIN CERTIFICATE-----\s*$[^-]+^-----END CERTIFICATE-----\s*$/gm;

/**
 * Node at most warns about a CA file that it cannot load. Every receiver whose certificate depends on that file would
 * then be blamed for our mistake.
 */
export function refuseUnloadableAuthorities(path: string | undefined): void {
  if (!path) return;
  try {
    const text = readFileSync(path, 'utf8');
    const certificates = (text.match(CERTIFICATE) ?? []).map((pem) => new X509Certificate(pem));
    if (certificates.length !== text.match(/BEGIN CERTIFICATE/g)?.length)
      throw new Error('it is not PEM throughout. Convert DER with: openssl x509 -inform der -in FILE');
  } catch (error) {
    throw new UserError(
      `NODE_EXTRA_CA_CERTS names a file that Node cannot load whole: ${(error as Error).message}`,
    );
  }
}
