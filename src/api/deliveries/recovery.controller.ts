import { Body, Controller, Post, Res } from '@nestjs/common';
import { ApiResponse, ApiTags } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { z } from 'zod';
import type { Caller } from '../auth/authenticator.js';
import { Account, By, Id, Route } from '../http/route.js';
import { Limits } from '../limits.js';
import {
  type EntryReply,
  entryReply,
  presentEntry,
  type RecoverRequest,
  recoverRequest,
  type TestRequest,
  testRequest,
  willFollowReply,
} from './deliveries.schemas.js';
import { RecoveryService } from './recovery.service.js';

const recoveredReply = z
  .object({ deliveries: z.int(), will_follow: willFollowReply })
  .meta({ id: 'RecoveryResult' });
export type RecoveredReply = z.output<typeof recoveredReply>;

@ApiTags('Recovery')
@Controller('v1/webhooks/:id')
export class RecoveryController {
  constructor(
    private readonly service: RecoveryService,
    private readonly limits: Limits,
  ) {}

  @Post('test')
  @Route({
    id: 'sendTestEvent',
    access: 'account',
    isUnaudited: true,
    summary: 'Send a test event, with one attempt',
    status: 202,
    reply: entryReply,
    idempotency: 'with',
    errors: ['receiver_disabled'],
  })
  async test(
    @Account() account: string,
    @Id('id', 'receiver') id: string,
    @Body({ schema: testRequest }) body: TestRequest,
  ): Promise<EntryReply> {
    return presentEntry(await this.service.sendTest(account, id, body), this.limits);
  }

  @Post('deliveries/:delivery_id/redeliver')
  @Route({
    id: 'redeliver',
    access: 'account',
    summary: "Deliver an entry's event again",
    status: 202,
    reply: entryReply,
    idempotency: 'with',
    errors: ['receiver_disabled', 'delivery_pending', 'event_erased'],
  })
  async redeliver(
    @By() caller: Caller,
    @Id('id', 'receiver') id: string,
    @Id('delivery_id', 'delivery') deliveryId: string,
  ): Promise<EntryReply> {
    return presentEntry(await this.service.redeliver(caller, id, deliveryId), this.limits);
  }

  @Post('recover')
  @Route({
    id: 'recoverReceiver',
    access: 'account',
    summary: 'Deliver again every event that failed or was cancelled',
    status: 202,
    reply: recoveredReply,
    idempotency: 'after',
    errors: ['receiver_disabled'],
  })
  @ApiResponse({ status: 200, description: 'A dry run', standardSchema: recoveredReply })
  async recover(
    @By() caller: Caller,
    @Id('id', 'receiver') id: string,
    @Body({ schema: recoverRequest }) body: RecoverRequest,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<RecoveredReply> {
    if (body.dry_run) reply.status(200);
    const { deliveries, following } = await this.service.recover(caller, id, body);
    return { deliveries, will_follow: following || undefined };
  }
}
