import { Controller, Get, Query } from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import { z } from 'zod';
import { presentUndelivered } from '../../db/journal/undelivered.js';
import { type Overview, OverviewStore } from '../../db/receivers/overview-store.js';
import { typeName } from '../../domain/declared-event.js';
import { anyAccountId, host, uuid } from '../../domain/fields.js';
import { formatTime } from '../../domain/time.js';
import {
  errorReply,
  hintReply,
  latestAttemptReply,
  missedReply,
  presentLatestAttempt,
} from '../deliveries/deliveries.schemas.js';
import { Route } from '../http/route.js';
import {
  flagParameter,
  pageParameters,
  type PageReply,
  pageReply,
  parameter,
  presentPage,
  timeReply,
} from '../http/schemas.js';
import { conditionReply, presentCondition } from '../receivers/receivers.schemas.js';

const receiversQuery = z.strictObject({
  id: parameter(uuid.optional()),
  account_id: parameter(anyAccountId.optional()),
  host: parameter(host.optional()),
  event_type: parameter(typeName.optional()).describe("That type's subscribers, by its name or by a prefix."),
  failing: flagParameter,
  paused: flagParameter,
  include_disabled: flagParameter,
  ...pageParameters,
});

const failingQuery = z.strictObject({ limit: pageParameters.limit });

/** Leaves out the URL's path and query and the description, because they may contain a customer's secret. */
const receiverReply = z
  .object({
    id: z.guid(),
    account_id: z.string(),
    host: z.string(),
    disabled_at: timeReply.nullable(),
    ...conditionReply.shape,
    error: errorReply.describe('Of its last failure.'),
    hint: hintReply.describe('Of its last failure.'),
    ...latestAttemptReply.shape,
    has_filter: z.boolean(),
    pending: z.int().describe('How many deliveries wait for an attempt, counted up to 10,000.'),
    ...missedReply.shape,
  })
  .meta({ id: 'ReceiverSummary' });
export type ReceiverSummary = z.output<typeof receiverReply>;

const failingReply = z
  .object({ data: z.array(receiverReply), has_more: z.boolean() })
  .meta({ id: 'FailingReceivers' });
export type FailingReply = z.output<typeof failingReply>;

const present = ({
  receiver,
  pending,
  undelivered,
  takenOver,
  recovering,
  ...latest
}: Overview): ReceiverSummary => ({
  id: receiver.id,
  account_id: receiver.accountId,
  host: receiver.host,
  disabled_at: formatTime(receiver.disabledAt),
  ...presentCondition(receiver),
  error: receiver.lastError,
  hint: receiver.lastHint,
  ...presentLatestAttempt(latest),
  has_filter: receiver.filter !== null,
  pending,
  ...presentUndelivered(undelivered),
  taken_over: takenOver,
  recovering,
});

@ApiTags('Operations')
@Controller('v1/platform')
export class OverviewController {
  constructor(private readonly overviews: OverviewStore) {}

  @Get('receivers')
  @Route({
    id: 'listAllReceivers',
    access: 'operator',
    summary: 'List active receivers, newest first',
    reply: pageReply(receiverReply),
  })
  async list(
    @Query({ schema: receiversQuery }) query: z.output<typeof receiversQuery>,
  ): Promise<PageReply<ReceiverSummary>> {
    const { limit, offset, cursor, account_id, event_type, include_disabled, ...others } = query;
    const filter = {
      ...others,
      accountId: account_id,
      eventType: event_type,
      includesDisabled: include_disabled,
    };
    return presentPage(await this.overviews.list(filter, { limit, offset, cursor }), present);
  }

  @Get('failing-receivers')
  @Route({
    id: 'listFailingReceivers',
    access: 'operator',
    summary: 'List failing receivers, those with the most pending deliveries first',
    reply: failingReply,
  })
  async failing(
    @Query({ schema: failingQuery }) { limit }: z.output<typeof failingQuery>,
  ): Promise<FailingReply> {
    const { items, hasMore } = await this.overviews.worstFailing(limit);
    return { data: items.map(present), has_more: hasMore };
  }
}
