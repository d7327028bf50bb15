import { getDiffieHellman, KeyObject, webcrypto } from 'node:crypto';
import { connect } from 'node:net';
import { pipeline } from 'node:stream';
import { createSecureContext } from 'node:tls';
import { expect, test } from '@jest/globals';
import 'reflect-metadata';
import { SubjectAlternativeNameExtension, X509CertificateGenerator } from '@peculiar/x509';
import { failure, type FailureHint } from '../../src/domain/outcome.js';
import { createAuthority } from '../support/authority.js';
import {
  attempt,
  authority,
  configure,
  HOST,
  listen,
  listenTcp,
  post,
  success,
  tls,
  useEgress,
} from '../support/egress.js';
import type { ReceiverOptions } from '../support/receiver.js';

useEgress();

test.each([
  ['expired', 'certificate_expired'],
  ['not-yet-valid', 'certificate_not_yet_valid'],
  ['self-signed', 'certificate_untrusted'],
  ['missing-intermediate', 'certificate_chain_incomplete'],
] as const)('the flaw %s is %s, and nothing is sent', async (flaw, hint) => {
  const receiver = await listen({ tls: await authority.issue([HOST], flaw) });
  expect(await attempt(receiver.url)).toEqual(failure(hint));
  expect(receiver.requests).toEqual([]);
});

test('a whole chain from an unknown authority is certificate_untrusted', async () => {
  const receiver = await listen({ tls: await (await createAuthority()).issue([HOST]) });
  expect(await attempt(receiver.url)).toEqual(failure('certificate_untrusted'));
});

test('a wrong name fails every time, even after the right name has connected', async () => {
  const receiver = await listen();
  expect(await attempt(receiver.url)).toEqual(success());
  for (let round = 0; round < 2; round++) {
    const outcome = await post(`https://other.test:${receiver.port}/`, ['127.0.0.1']);
    expect(outcome).toEqual(failure('certificate_name_mismatch'));
  }
  expect(receiver.requests).toHaveLength(1);
});

test('a host that shares its address gets its own certificate by SNI', async () => {
  const ours = createSecureContext(tls);
  const receiver = await listen({
    tls: {
      ...(await authority.issue(['other.test'])),
      SNICallback: (name, done) => done(null, name === HOST ? ours : undefined),
    },
  });
  expect(await attempt(receiver.url)).toEqual(success());
});

/** A server of TLS 1.2 that chooses the first of `ciphers` that we offer, and has the 1024-bit group of RFC 2409. */
async function listenWithWeakGroup(ciphers: string) {
  // DHE needs an RSA certificate, which the tests' authority does not issue.
  const rsa = {
    name: 'RSASSA-PKCS1-v1_5',
    hash: 'SHA-256',
    modulusLength: 2048,
    publicExponent: Uint8Array.of(1, 0, 1),
  };
  const keys = await webcrypto.subtle.generateKey(rsa, true, ['sign', 'verify']);
  const extensions = [new SubjectAlternativeNameExtension([{ type: 'dns', value: HOST }])];
  const cert = (
    await X509CertificateGenerator.createSelfSigned({
      name: `CN=${HOST}`,
      keys,
      signingAlgorithm: rsa,
      extensions,
    })
  ).toString('pem');
  const key = KeyObject.from(keys.privateKey).export({ type: 'pkcs8', format: 'pem' }).toString();
  configure({ ca: cert });

  const der = Buffer.from(`30818702818100${getDiffieHellman('modp2').getPrime('hex')}020102`, 'hex');
  const dhparam = `-----BEGIN DH PARAMETERS-----\n${der.toString('base64')}\n-----END DH PARAMETERS-----`;
  return listen({
    tls: {
      key,
      cert,
      dhparam,
      ciphers: `${ciphers}:@SECLEVEL=1`,
      honorCipherOrder: true,
      maxVersion: 'TLSv1.2',
    },
  });
}

test('a server that prefers a 1024-bit DH group and also has ECDHE gets each event once', async () => {
  const receiver = await listenWithWeakGroup('DHE-RSA-AES128-GCM-SHA256:ECDHE-RSA-AES128-GCM-SHA256');
  for (let round = 0; round < 2; round++) expect(await attempt(receiver.url)).toEqual(success());
  expect(receiver.requests).toHaveLength(2);
});

test('a server without secure renegotiation is told so', async () => {
  // A TLS 1.2 ServerHello with no extensions.
  const hello = Buffer.from(`160303002a020000260303${'00'.repeat(32)}00c02f00`, 'hex');
  const url = await listenTcp((socket) => socket.once('data', () => socket.write(hello)));
  expect(await attempt(url)).toEqual(failure('secure_renegotiation_missing'));
});

test.each<[string, FailureHint, ReceiverOptions['tls']]>([
  ['speaks plain HTTP', 'tls_handshake_failed', undefined],
  ['demands a client certificate', 'client_certificate_required', { requestCert: true }],
  ['offers only HTTP/2', 'http1_not_offered', { ALPNProtocols: ['h2'] }],
])('a server that %s is %s', async (_name, hint, options) => {
  const receiver = await listen({ tls: options && { ...tls, ...options } });
  expect(await attempt(receiver.url)).toEqual(failure(hint));
});

test('a device that resets a hello of over a kilobyte lets ours through', async () => {
  const receiver = await listen();
  const url = await listenTcp((near) =>
    near.once('data', (hello: Buffer) => {
      if (hello.length > 1_024) return void near.resetAndDestroy();
      const far = connect(receiver.port, '127.0.0.1');
      far.write(hello);
      pipeline(near, far, near, () => undefined);
    }),
  );
  expect(await attempt(url)).toEqual(success());
});
