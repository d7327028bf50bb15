import { Body, Controller, Delete, Get, Patch, Post, Query } from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import { ReceiverStore } from '../../db/receiver-store.js';
import { Account, Id, Route } from '../http/route.js';
import { type PageReply, pageReply, presentPage } from '../http/schemas.js';
import {
  type ConnectedReply,
  connectedReply,
  type NewReceiver,
  newReceiver,
  presentReceiver,
  type ReceiverPatch,
  receiverPatch,
  type ReceiverReply,
  receiverReply,
  type ReceiversQuery,
  receiversQuery,
  type RotatedReply,
  rotatedReply,
  type Rotation,
  rotation,
} from './receivers.schemas.js';
import { ReceiversService } from './receivers.service.js';

@ApiTags('Receivers')
@Controller('v1/webhooks')
export class ReceiversController {
  constructor(
    private readonly receivers: ReceiverStore,
    private readonly service: ReceiversService,
  ) {}

  @Post()
  @Route({ access: 'account', summary: 'Connect a receiver', status: 201, reply: connectedReply })
  connect(
    @Account() account: string,
    @Body({ schema: newReceiver }) body: NewReceiver,
  ): Promise<ConnectedReply> {
    return this.service.connect(account, body);
  }

  @Get()
  @Route({ access: 'account', summary: 'List receivers, newest first', reply: pageReply(receiverReply) })
  async list(
    @Account() account: string,
    @Query({ schema: receiversQuery }) { status, ...page }: ReceiversQuery,
  ): Promise<PageReply<ReceiverReply>> {
    return presentPage(await this.receivers.list(account, status, page), presentReceiver);
  }

  @Get(':id')
  @Route({ access: 'account', summary: 'Read a receiver', reply: receiverReply })
  async get(@Account() account: string, @Id('id', 'receiver') id: string): Promise<ReceiverReply> {
    return presentReceiver(await this.receivers.get(account, id));
  }

  @Patch(':id')
  @Route({ access: 'account', summary: 'Change a receiver', reply: receiverReply })
  update(
    @Account() account: string,
    @Id('id', 'receiver') id: string,
    @Body({ schema: receiverPatch }) body: ReceiverPatch,
  ): Promise<ReceiverReply> {
    return this.service.update(account, id, body);
  }

  @Post(':id/rotate-secret')
  @Route({ access: 'account', summary: "Replace a receiver's secret", reply: rotatedReply })
  rotateSecret(
    @Account() account: string,
    @Id('id', 'receiver') id: string,
    @Body({ schema: rotation }) body: Rotation,
  ): Promise<RotatedReply> {
    return this.service.rotateSecret(account, id, body);
  }

  @Delete(':id')
  @Route({ access: 'account', summary: 'Disable a receiver and cancel its pending deliveries', status: 204 })
  async disable(@Account() account: string, @Id('id', 'receiver') id: string): Promise<void> {
    const receiver = await this.receivers.get(account, id);
    await this.receivers.disable(receiver.id);
  }
}
