import { Body, Controller, Post } from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import { z } from 'zod';
import type { Caller } from '../auth/authenticator.js';
import { Account, By, Id, Route } from '../http/route.js';
import { optionalBody } from '../http/schemas.js';
import {
  type EntryReply,
  entryReply,
  presentEntry,
  type RecoverRequest,
  recoverRequest,
  type TestRequest,
  testRequest,
} from './deliveries.schemas.js';
import { RecoveryService } from './recovery.service.js';

@ApiTags('Recovery')
@Controller('v1/webhooks/:id')
export class RecoveryController {
  constructor(private readonly service: RecoveryService) {}

  @Post('test')
  @Route({
    access: 'account',
    summary: 'Send a test event, with one attempt',
    status: 202,
    reply: entryReply,
  })
  async test(
    @Account() account: string,
    @Id('id', 'receiver') id: string,
    @Body({ schema: testRequest }) body: TestRequest,
  ): Promise<EntryReply> {
    return presentEntry(await this.service.sendTest(account, id, body));
  }

  @Post('deliveries/:delivery_id/redeliver')
  @Route({ access: 'account', summary: "Deliver an entry's event again", status: 202, reply: entryReply })
  async redeliver(
    @Account() account: string,
    @Id('id', 'receiver') id: string,
    @Id('delivery_id', 'delivery') deliveryId: string,
    @Body({ schema: optionalBody({}) }) _noFields: object,
  ): Promise<EntryReply> {
    return presentEntry(await this.service.redeliver(account, id, deliveryId));
  }

  @Post('recover')
  @Route({
    access: 'account',
    summary: 'Deliver again every event that failed or was cancelled',
    status: 202,
    reply: z.object({ deliveries: z.int() }),
  })
  async recover(
    @By() caller: Caller,
    @Id('id', 'receiver') id: string,
    @Body({ schema: recoverRequest }) body: RecoverRequest,
  ): Promise<{ deliveries: number }> {
    return { deliveries: await this.service.recover(caller, id, body) };
  }
}
