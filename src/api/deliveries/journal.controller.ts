import { Controller, Get, Query } from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import { JournalStore } from '../../db/journal-store.js';
import { ReceiverStore } from '../../db/receiver-store.js';
import { Account, Id, Route } from '../http/route.js';
import { type PageReply, pageReply, presentPage } from '../http/schemas.js';
import {
  type DetailReply,
  detailReply,
  type EntryReply,
  entryReply,
  type JournalQuery,
  journalQuery,
  presentDetail,
  presentEntry,
} from './deliveries.schemas.js';

@ApiTags('Journal')
@Controller('v1/webhooks/:id')
export class JournalController {
  constructor(
    private readonly journal: JournalStore,
    private readonly receivers: ReceiverStore,
  ) {}

  @Get('deliveries')
  @Route({
    access: 'account',
    summary: "Read a receiver's journal, newest first",
    reply: pageReply(entryReply),
  })
  async list(
    @Account() account: string,
    @Id('id', 'receiver') id: string,
    @Query({ schema: journalQuery }) { status, event_id, run_id, ...page }: JournalQuery,
  ): Promise<PageReply<EntryReply>> {
    const receiver = await this.receivers.get(account, id);
    const filter = { status, eventId: event_id, runId: run_id };
    return presentPage(await this.journal.list(receiver, filter, page), presentEntry);
  }

  @Get('deliveries/:delivery_id')
  @Route({ access: 'account', summary: 'Read an entry with the log of its attempts', reply: detailReply })
  async get(
    @Account() account: string,
    @Id('id', 'receiver') id: string,
    @Id('delivery_id', 'delivery') deliveryId: string,
  ): Promise<DetailReply> {
    const receiver = await this.receivers.get(account, id);
    return presentDetail(await this.journal.get(receiver, deliveryId));
  }
}
