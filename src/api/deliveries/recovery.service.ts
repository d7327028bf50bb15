import { Injectable } from '@nestjs/common';
import type { Delivery } from '../../db/entities.js';
import { OneAtATime } from '../../db/batching/one-at-a-time.js';
import { ReceiverStore } from '../../db/receivers/receiver-store.js';
import { type Recovery, RedeliveryStore } from '../../db/journal/redelivery-store.js';
import { EventTypeStore } from '../../db/events/event-type-store.js';
import { PLATFORM_ACCOUNT } from '../../domain/account.js';
import { type NewEvent, NOTICE_TYPES, SAMPLE_TYPES, TEST_EVENT_TYPE } from '../../domain/event.js';
import { invalid } from '../../domain/problem.js';
import { sampleEvent, sampleNotice, sampleOfDeclared } from '../../domain/sample-event.js';
import type { Caller } from '../auth/authenticator.js';
import { RateLimit } from '../auth/rate-limit.js';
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
    private readonly types: EventTypeStore,
  ) {}

  async sendTest(accountId: string, id: string, { event_type }: TestRequest): Promise<Delivery> {
    const receiver = await this.receivers.getActive(accountId, id);
    const event = await this.sampleOf(accountId, event_type);
    await this.tests.consume(accountId);
    return this.redeliveries.sendTest(receiver, event);
  }

  async redeliver({ accountId, actor }: Caller, id: string, deliveryId: string): Promise<Delivery> {
    return this.redeliveries.redeliver(await this.receivers.get(accountId, id), deliveryId, actor);
  }

  async recover({ accountId, actor }: Caller, id: string, request: RecoverRequest): Promise<number> {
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
    return this.recoveries.run(accountId, () => this.redeliveries.recover(to, recovery, actor));
  }

  private async sampleOf(accountId: string, type: string = TEST_EVENT_TYPE): Promise<NewEvent> {
    if (SAMPLE_TYPES.some((each) => each === type)) return sampleEvent(accountId, type);
    const isPlatform = accountId === PLATFORM_ACCOUNT;
    const notice = isPlatform && NOTICE_TYPES.find((each) => each === type);
    if (notice) return sampleNotice(notice);
    const declared = !isPlatform && (await this.types.find(type));
    if (declared) return sampleOfDeclared(accountId, declared);
    const others = isPlatform ? NOTICE_TYPES.join(', ') : 'one that GET /v1/event-types has';
    throw invalid({ field: 'event_type', message: `Use ${TEST_EVENT_TYPE}, or ${others}.` });
  }
}
