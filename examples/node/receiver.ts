/** Verifies and stores each event, and does nothing else with it. Run as many instances as you like. */
import Fastify from 'fastify';
import { verifyWebhook, WebhookVerificationError } from 'olesa-receiver';
import { database } from './database.js';

const secret = process.env.OLESA_WEBHOOK_SECRET?.split(',');
if (!secret?.[0]) throw new Error("Set OLESA_WEBHOOK_SECRET to the receiver's secret.");

// 256 KiB holds any event. A larger body gets 413 before it is read.
const app = Fastify({ bodyLimit: 256 * 1024 });
// The signature covers the raw bytes, so no JSON parser may come first.
app.removeAllContentTypeParsers();
app.addContentTypeParser('*', { parseAs: 'buffer' }, (_request, body, done) => done(null, body));

app.post<{ Body: Buffer | undefined }>('/hooks/olesa', async ({ headers, body = '' }, reply) => {
  try {
    const { id } = verifyWebhook({ secret, headers, body });
    // Stored before the answer, since a 2xx ends the retries. A repeat finds its id taken, and is answered alike.
    await database.query('INSERT INTO olesa_inbox (id, body) VALUES ($1, $2) ON CONFLICT DO NOTHING', [
      id,
      body,
    ]);
    return await reply.code(204).send();
  } catch (error) {
    console.error(`Refused a request: ${(error as Error).message}`);
    return reply.code(error instanceof WebhookVerificationError ? 401 : 503).send();
  }
});

console.log(
  `Listening at ${await app.listen({ host: '127.0.0.1', port: Number(process.env.PORT ?? 8090) })}`,
);
