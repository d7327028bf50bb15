import { Body, Controller, Delete, Get, Post, Query } from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import { z } from 'zod';
import type { Hold } from '../../db/entities.js';
import { HoldStore } from '../../db/receivers/hold-store.js';
import type { PageRequest } from '../../db/paging.js';
import { anyAccountId, host, NOT_AN_OBJECT } from '../../domain/fields.js';
import { holdReason } from '../../domain/hold.js';
import { formatTime } from '../../domain/time.js';
import type { Actor } from '../../domain/audit.js';
import { ByPlatform, Id, Route } from '../http/route.js';
import { pageParameters, type PageReply, pageReply, presentPage, timeReply } from '../http/schemas.js';

const newHold = z
  .strictObject(
    {
      reason: holdReason,
      account_id: anyAccountId.nullish(),
      host: host.nullish().describe('With its subdomains.'),
      all: z.boolean('Give true, or leave it out.').nullish(),
    },
    NOT_AN_OBJECT,
  )
  .refine(({ account_id, host, all }) => [account_id, host, all].filter(Boolean).length === 1, {
    path: ['account_id'],
    error: 'Give exactly one of account_id, host and "all": true.',
  })
  .meta({ id: 'NewHold' });

const holdReply = z
  .object({
    id: z.uuid(),
    reason: z.string(),
    account_id: z.string().nullable(),
    host: z.string().nullable(),
    all: z.boolean(),
    created_at: timeReply,
  })
  .meta({ id: 'Hold' });
export type HoldReply = z.output<typeof holdReply>;

const detailReply = holdReply
  .extend({
    waiting: z.int().describe('How many deliveries it keeps back.'),
    would_go: z.int().describe('How many of those no pause or other hold stops.'),
  })
  .meta({ id: 'HoldDetail' });
export type HoldDetail = z.output<typeof detailReply>;

function present({ id, reason, accountId, host, createdAt }: Hold): HoldReply {
  return {
    id,
    reason,
    account_id: accountId,
    host,
    all: !accountId && !host,
    created_at: formatTime(createdAt),
  };
}

@ApiTags('Platform')
@Controller('v1/platform/holds')
export class HoldsController {
  constructor(private readonly holds: HoldStore) {}

  @Post()
  @Route({
    id: 'placeHold',
    access: 'platform',
    summary: 'Stop all sending to an account, a host or everyone',
    status: 201,
    reply: holdReply,
    idempotency: 'with',
  })
  async place(
    @Body({ schema: newHold }) { reason, account_id = null, host = null }: z.output<typeof newHold>,
    @ByPlatform() actor: Actor,
  ): Promise<HoldReply> {
    return present(await this.holds.place({ reason, accountId: account_id, host }, actor));
  }

  @Get()
  @Route({
    id: 'listHolds',
    access: 'operator',
    summary: 'List holds, newest first',
    reply: pageReply(holdReply),
  })
  async list(
    @Query({ schema: z.strictObject(pageParameters) }) page: PageRequest,
  ): Promise<PageReply<HoldReply>> {
    return presentPage(await this.holds.list(page), present);
  }

  @Get(':id')
  @Route({
    id: 'getHold',
    access: 'operator',
    summary: 'Read a hold, and what it keeps back',
    reply: detailReply,
  })
  async get(@Id('id', 'hold') id: string): Promise<HoldDetail> {
    const held = await this.holds.get(id);
    return { ...present(held), waiting: held.waiting, would_go: held.freed };
  }

  @Delete(':id')
  @Route({ id: 'liftHold', access: 'platform', summary: 'Lift a hold, and send what waited', status: 204 })
  lift(@Id('id', 'hold') id: string, @ByPlatform() actor: Actor): Promise<void> {
    return this.holds.lift(id, actor);
  }
}
