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
import { errorReply, hintReply, missedReply } from './deliveries.schemas.js';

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
    url_changed_at: timeReply.nullable(),
    latest_attempt: z
      .object({
        started_at: timeReply,
        http_status: z.int().nullable(),
        error: errorReply,
        hint: hintReply,
        is_test: z.boolean(),
      })
      .nullable()
      .describe('At the present URL.'),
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
    const { hours, startedAt, httpStatus, error, hint, isTest } = summary;
    return {
      hours: hours.slice(1).map(presentHour),
      part_hour: presentHour(hours[0] as HourOfAttempts),
      ...presentUndelivered(summary.undelivered),
      taken_over: summary.takenOver,
      recovering: summary.recovering,
      queued: summary.queued,
      waiting_retry: summary.backoff,
      url_changed_at: formatTime(summary.urlChangedAt),
      latest_attempt: startedAt && {
        started_at: formatTime(startedAt),
        http_status: httpStatus,
        error,
        hint,
        is_test: isTest === true,
      },
      max_attempts: this.limits.maxAttempts,
      retention_days: this.limits.retentionDays,
    };
  }
}
