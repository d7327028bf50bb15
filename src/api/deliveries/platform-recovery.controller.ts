import { Body, Controller, Post } from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import { z } from 'zod';
import { RedeliveryStore } from '../../db/journal/redelivery-store.js';
import { anyAccountId, IS_PERIOD, NOT_AN_OBJECT, oneOf, time, yesOrNo } from '../../domain/fields.js';
import { ATTEMPT_ERRORS } from '../../domain/outcome.js';
import type { Actor } from '../../domain/audit.js';
import { ByPlatform, Route } from '../http/route.js';
import { willFollowReply } from './deliveries.schemas.js';

/** Unknown fields are refused, because a misspelt filter or `dry_run` would send more than the caller meant to. */
const recovery = z
  .strictObject(
    {
      since: time,
      until: time.optional(),
      period_of: oneOf(['change', 'creation']).optional().describe('As for one receiver.'),
      account_id: anyAccountId.optional(),
      error: oneOf(ATTEMPT_ERRORS).optional().describe('Only deliveries whose last attempt failed so.'),
      dry_run: yesOrNo.optional().describe('Count, and send nothing.'),
    },
    NOT_AN_OBJECT,
  )
  .check(IS_PERIOD)
  .meta({ id: 'PlatformRecovery' });

const recoveredReply = z
  .object({
    deliveries: z.int(),
    receivers: z.int(),
    waiting: z.int().optional().describe('How many of them wait behind a pause or a hold. Absent if none.'),
    will_follow: willFollowReply,
  })
  .meta({ id: 'PlatformRecoveryResult' });
export type RecoveredAllReply = z.output<typeof recoveredReply>;

@ApiTags('Platform')
@Controller('v1/platform/recover')
export class PlatformRecoveryController {
  constructor(private readonly redeliveries: RedeliveryStore) {}

  @Post()
  @Route({
    id: 'recoverAllReceivers',
    access: 'platform',
    summary: 'Recover every active receiver',
    status: 202,
    reply: recoveredReply,
    idempotency: 'after',
  })
  async recoverAll(
    @Body({ schema: recovery }) { account_id, dry_run, period_of, ...filter }: z.output<typeof recovery>,
    @ByPlatform() actor: Actor,
  ): Promise<RecoveredAllReply> {
    const { deliveries, receivers, waiting, following } = await this.redeliveries.recoverAll(
      { ...filter, accountId: account_id, dryRun: dry_run, goesByCreation: period_of === 'creation' },
      actor,
    );
    return { deliveries, receivers, waiting: waiting || undefined, will_follow: following || undefined };
  }
}
