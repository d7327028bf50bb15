import { Controller, Get } from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import { z } from 'zod';
import { JournalStore } from '../../db/journal-store.js';
import { ReceiverStore } from '../../db/receiver-store.js';
import { formatTime } from '../../domain/time.js';
import { Account, Id, Route } from '../http/route.js';
import { timeReply } from '../http/schemas.js';
import { Limits } from '../limits.js';

const statsReply = z
  .object({
    hours: z.array(z.object({ start: timeReply, succeeded: z.int(), failed: z.int() })),
    max_attempts: z.int().describe('How many attempts a delivery gets.'),
  })
  .meta({ id: 'ReceiverStats' });
export type StatsReply = z.output<typeof statsReply>;

@ApiTags('Journal')
@Controller('v1/webhooks/:id')
export class StatsController {
  constructor(
    private readonly journal: JournalStore,
    private readonly receivers: ReceiverStore,
    private readonly limits: Limits,
  ) {}

  @Get('stats')
  @Route({
    id: 'getReceiverStats',
    access: 'account',
    summary: 'Count the attempts of each of the last 24 hours',
    reply: statsReply,
  })
  async stats(@Account() account: string, @Id('id', 'receiver') id: string): Promise<StatsReply> {
    const hours = await this.journal.lastDay(await this.receivers.get(account, id));
    return {
      hours: hours.map((hour) => ({ ...hour, start: formatTime(hour.start) })),
      max_attempts: this.limits.maxAttempts,
    };
  }
}
