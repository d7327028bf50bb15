import { proxyActivities } from '@temporalio/workflow';
import type { DeliverWebhookInput, DeliveryActivities } from '../../src/domain/activities.js';

const { checkDns, postSigned, writeJournal } = proxyActivities<DeliveryActivities>({
  startToCloseTimeout: '1 minute',
});

export async function Empty(): Promise<void> {}

/** The textbook form of a successful delivery: the service's own three activities, as regular ones. */
export async function DeliverWebhook({ deliveryId, retry }: DeliverWebhookInput): Promise<void> {
  const attempt = { deliveryId, number: 1 };
  const dns = await checkDns(attempt);
  const post = dns.next === 'post' ? await postSigned({ ...attempt, checked: dns.checked }) : dns;
  if (post.next === 'journal') await writeJournal({ ...attempt, result: post.result, retry });
}
