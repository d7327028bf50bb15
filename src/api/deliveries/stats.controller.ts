import { Controller, Get } from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import { z } from 'zod';
import { JournalStore } from '../../db/journal/journal-store.js';
import { ReceiverStore } from '../../db/receivers/receiver-store.js';
import type { HourOfAttempts } from '../../db/journal/summary.js';
import { presentUndelivered } from '../../db/journal/undelivered.js';
import { formatTime } from '../../domain/time.js';
import { Account, Id, Route } from '../http/route.js';
import { timeReply } from '../http/schemas.js';
import { Limits } from '../limits.js';
import { latestAttemptReply, missedReply, presentLatestAttempt } from './deliveries.schemas.js';

const hourReply = z
  .object({ start: timeReply, succeeded: z.int(), failed: z.int() })
  .meta({ id: 'HourOfAttempts' });

const presentHour = (hour: HourOfAttempts): z.output<typeof hourReply> => ({
  ...hour,
  start: formatTime(hour.start),
});

const statsReply = z
  .object({
    hours: z.array(hourReply).describe('24 hours of the clock, ending with the present one.'),
    part_hour: hourReply.describe('What is left of the last 24 hours before those.'),
    ...missedReply.shape,
    queued: z.int(),
    waiting_retry: z.int(),
    ...latestAttemptReply.shape,
    max_attempts: z.int().describe('How many attempts a delivery gets.'),
    retention_days: z.int().describe('How long a delivery may wait, and its entry is kept.'),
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
    summary: "Sum up a receiver's journal",
    reply: statsReply,
  })
  async stats(@Account() account: string, @Id('id', 'receiver') id: string): Promise<StatsReply> {
    const summary = await this.journal.summary(await this.receivers.get(account, id));
    const { hours } = summary;
    return {
      hours: hours.slice(1).map(presentHour),
      part_hour: presentHour(hours[0] as HourOfAttempts),
      ...presentUndelivered(summary.undelivered),
      taken_over: summary.takenOver,
      recovering: summary.recovering,
      queued: summary.queued,
      waiting_retry: summary.backoff,
      ...presentLatestAttempt(summary),
      max_attempts: this.limits.maxAttempts,
      retention_days: this.limits.retentionDays,
    };
  }
}
