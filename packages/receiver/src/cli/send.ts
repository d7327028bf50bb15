import { sampleEvent, type SampleOverrides } from '../testing.js';
import { post } from './post.js';
import { UsageError, UserError } from './user-error.js';

const TYPES = ['agent.run.succeeded', 'agent.run.failed', 'agent.run.no_signal', 'webhook.test'];

/** Posts one sample event, and exits with 0 only if the service would count it as delivered. */
export async function sendCommand(url: string, secret: string, type = 'agent.run.succeeded'): Promise<void> {
  if (!TYPES.includes(type)) throw new UsageError(`--type takes one of: ${TYPES.join(', ')}.`);
  const event = sampleEvent({ type } as SampleOverrides);
  const posted = await post({ id: event.id, body: Buffer.from(JSON.stringify(event)) }, url, secret);
  if ('unreached' in posted) throw new UserError(`Cannot reach ${url}: ${posted.unreached}.`);
  if ('unanswered' in posted) throw new UserError(`Sent ${event.id}, but ${posted.unanswered}.`);
  console.log(`Sent ${event.id}, and got ${posted.status}.`);
  process.exitCode = posted.status >= 200 && posted.status < 300 ? 0 : 1;
}
