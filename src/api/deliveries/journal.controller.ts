import { Controller, Get, Query } from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import { Keyring } from '../../crypto/keyring.js';
import { JournalStore } from '../../db/journal/journal-store.js';
import { ReceiverStore } from '../../db/receivers/receiver-store.js';
import type { Caller } from '../auth/authenticator.js';
import { Account, By, Id, Route } from '../http/route.js';
import { type PageReply, pageReply, presentPage } from '../http/schemas.js';
import { Limits } from '../limits.js';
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
    private readonly limits: Limits,
    private readonly keyring: Keyring,
  ) {}

  @Get('deliveries')
  @Route({
    id: 'listDeliveries',
    access: 'account',
    summary: "Read a receiver's journal, newest first",
    reply: pageReply(entryReply),
  })
  async list(
    @Account() account: string,
    @Id('id', 'receiver') id: string,
    @Query({ schema: journalQuery })
    { limit, offset, cursor, event_id, event_type, run_id, run_id_prefix, ...others }: JournalQuery,
  ): Promise<PageReply<EntryReply>> {
    const receiver = await this.receivers.get(account, id);
    const filter = {
      ...others,
      eventId: event_id,
      eventType: event_type,
      runId: run_id,
      runIdPrefix: run_id_prefix,
    };
    const page = await this.journal.list(receiver, filter, { limit, offset, cursor });
    return presentPage(page, (entry) => presentEntry(entry, this.limits));
  }

  @Get('deliveries/:delivery_id')
  @Route({
    id: 'getDelivery',
    access: 'account',
    summary: 'Read an entry with the log of its attempts',
    reply: detailReply,
  })
  async get(
    @By() caller: Caller,
    @Id('id', 'receiver') id: string,
    @Id('delivery_id', 'delivery') deliveryId: string,
  ): Promise<DetailReply> {
    const receiver = await this.receivers.get(caller.accountId, id);
    return presentDetail(await this.journal.get(receiver, deliveryId), this.limits, this.keyring, caller);
  }
}
