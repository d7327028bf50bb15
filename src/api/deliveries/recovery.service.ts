import { Injectable } from '@nestjs/common';
import { OneAtATime } from '../../db/batching/one-at-a-time.js';
import { ReceiverStore } from '../../db/receivers/receiver-store.js';
import type { JournalEntry } from '../../db/journal/fates.js';
import type { Recovery } from '../../db/journal/recovery-walk.js';
import { RedeliveryStore } from '../../db/journal/redelivery-store.js';
import type { Caller } from '../auth/authenticator.js';
import { RateLimit } from '../auth/rate-limit.js';
import { Samples } from '../event-types/samples.js';
import { idOf } from '../http/route.js';
import type { RecoverRequest, TestRequest } from './deliveries.schemas.js';

const TESTS_A_MINUTE = 30;

@Injectable()
export class RecoveryService {
  private readonly tests = new RateLimit(TESTS_A_MINUTE, 'test events');
  private readonly recoveries = new OneAtATime();

  constructor(
    private readonly receivers: ReceiverStore,
    private readonly redeliveries: RedeliveryStore,
    private readonly samples: Samples,
  ) {}

  async sendTest(accountId: string, id: string, { event_type }: TestRequest): Promise<JournalEntry> {
    const receiver = await this.receivers.getActive(accountId, id);
    const event = await this.samples.of(accountId, event_type);
    await this.tests.consume(accountId);
    return this.redeliveries.sendTest(receiver, event);
  }

  async redeliver({ accountId, actor }: Caller, id: string, deliveryId: string): Promise<JournalEntry> {
    return this.redeliveries.redeliver(await this.receivers.get(accountId, id), deliveryId, actor);
  }

  async recover(
    { accountId, actor }: Caller,
    id: string,
    request: RecoverRequest,
  ): Promise<{ deliveries: number; following: number }> {
    const to = await this.receivers.getActive(accountId, id);
    const recovery: Recovery = {
      from: await this.receivers.get(accountId, idOf(request.from_receiver_id ?? id, 'receiver')),
      since: request.since,
      until: request.until,
      goesByCreation: request.period_of === 'creation',
      skipsDeliveredElsewhere: request.skip_delivered_elsewhere,
      includePending: request.include_pending,
      includeSucceeded: request.include_succeeded,
      dryRun: request.dry_run,
    };
    return this.recoveries.run(accountId, async () => {
      const deliveries = await this.redeliveries.recover(to, recovery, actor);
      const mayFollow = recovery.dryRun && deliveries > 0;
      return { deliveries, following: mayFollow ? await this.redeliveries.countFollowing(to, recovery) : 0 };
    });
  }
}
