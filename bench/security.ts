import { randomUUID, X509Certificate } from 'node:crypto';
import { verifyWebhook } from '../packages/receiver/src/index.js';
import type { Endpoint } from '../test/support/account.js';
import { bodyOf } from '../test/support/api.js';
import type { ReceivedRequest } from '../test/support/receiver.js';
import type { Stack } from '../test/support/stack.js';
import { rateOf, subjectOf } from './callers.js';
import type { Lab } from './lab.js';
import { alternating, type Figure, median, ratio } from './measure.js';

const DELIVERIES = 3_000;

/** A token server that gives the same token every time, for an hour. */
function tokenServer(stack: Stack, access_token: string): Promise<Endpoint> {
  return stack.endpoint((_, response) =>
    response
      .writeHead(200, { 'Content-Type': 'application/json' })
      .end(JSON.stringify({ access_token, token_type: 'Bearer', expires_in: 3_600 })),
  );
}

/** A receiver with an Ed25519 signature, a client certificate and OAuth, against a receiver with none of them. */
export async function security(lab: Lab): Promise<Figure[]> {
  const stack = await lab.stack('all', { OLESA_FIRST_ATTEMPT: 'direct' });
  const [plain, account] = [await stack.customer(), await stack.account()];

  const token = randomUUID();
  const tokens = await tokenServer(stack, token);
  const client = await stack.authority.issue(['client.example.test']);
  const { fingerprint256 } = new X509Certificate(client.cert);
  // A POST without the certificate is accepted and counted, so that the benchmark fails instead of waiting.
  const tls = {
    ...(await stack.authority.issue(['*.example.test'])),
    requestCert: true,
    rejectUnauthorized: false,
  };
  const hook = await account.connect(await stack.endpoint(undefined, { tls }), {
    asymmetric: true,
    client_certificate: { certificate: client.cert, private_key: client.key },
    oauth: { token_url: tokens.url, client_id: 'bench', client_secret: randomUUID() },
  });
  const { public_key } = (await bodyOf(200, account.api.get(hook.path))) as { public_key: string };

  const seen = { POSTs: 0, token: 0, 'client certificate': 0, 'v1a signature': 0 };
  const rates = await alternating(
    'Security: deliveries a second',
    { warmUp: 1, counted: 5 },
    {
      async all() {
        const rate = await rateOf(subjectOf(stack, [{ account, hook }]), DELIVERIES);
        // These checks come after the round, so that their cost is not measured.
        for (const request of hook.server.requests) {
          seen.POSTs++;
          if (request.headers.authorization === `Bearer ${token}`) seen.token++;
          if (request.clientFingerprint === fingerprint256) seen['client certificate']++;
          if (verifies(public_key, request)) seen['v1a signature']++;
        }
        return rate;
      },
      none: () => rateOf(subjectOf(stack, [plain]), DELIVERIES),
    },
  );

  const { POSTs, ...options } = seen;
  return [
    ratio(
      'security: deliveries with all three options, against none',
      median(rates.all),
      median(rates.none),
      'a second',
      ['≥', 0.7],
    ),
    ...Object.entries(options).map(([option, count]) => ({
      name: `security: POSTs with the right ${option}`,
      value: `${count} of ${POSTs}`,
      target: 'all',
      holds: count === POSTs,
    })),
    { name: 'security: token requests', value: String(tokens.requests.length) },
  ];
}

function verifies(publicKey: string, { headers, body, at }: ReceivedRequest): boolean {
  try {
    verifyWebhook({ publicKey, headers, body, now: new Date(at) });
    return true;
  } catch {
    return false;
  }
}
