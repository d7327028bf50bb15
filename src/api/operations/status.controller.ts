import { Controller, Get, Req } from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import type { FastifyRequest } from 'fastify';
import { z } from 'zod';
import { TrafficStore } from '../../db/journal/traffic-store.js';
import { ProcessStore } from '../../db/queue/process-store.js';
import { ScanStore } from '../../db/queue/scan-store.js';
import { formatTime } from '../../domain/time.js';
import { Authenticator } from '../auth/authenticator.js';
import { Route } from '../http/route.js';
import { timeReply } from '../http/schemas.js';

const trafficReply = z.object({ accepted: z.int(), succeeded: z.int(), failed: z.int() });

const statusReply = z
  .object({
    due: z.int(),
    oldest_due_seconds: z.int(),
    oldest_unsent_seconds: z
      .int()
      .describe(
        "The longest wait of an event that has had no attempt, at a receiver that has answered since an hour before the event came. Pauses, holds and receivers' own limits are left out.",
      ),
    sending: z.int(),
    waiting_retry: z.int(),
    held: z.int(),
    failing_receivers: z.int(),
    last_hour: trafficReply.describe('Events accepted, and deliveries that ended so.'),
    senders: z
      .object({ running: z.int(), without_resolver: z.int(), without_way_out: z.int() })
      .describe('The processes that send, and how many of them cannot.'),
  })
  .meta({ id: 'Backlog' });
export type StatusReply = z.output<typeof statusReply>;

const hoursReply = z
  .object({ data: z.array(trafficReply.extend({ start: timeReply })) })
  .meta({ id: 'TrafficByHour' });
export type HoursReply = z.output<typeof hoursReply>;

const tokenReply = z
  .object({ credential: z.enum(['operator', 'platform']) })
  .meta({ id: 'PlatformCredential' });
export type TokenReply = z.output<typeof tokenReply>;

@ApiTags('Operations')
@Controller('v1/platform')
export class StatusController {
  constructor(
    private readonly scans: ScanStore,
    private readonly traffic: TrafficStore,
    private readonly processes: ProcessStore,
    private readonly authenticator: Authenticator,
  ) {}

  @Get('status')
  @Route({
    id: 'getBacklog',
    access: 'operator',
    summary: "Read the service's own backlog, and its last hour",
    reply: statusReply,
  })
  async status(): Promise<StatusReply> {
    const [{ held, ...backlog }, { failingReceivers, ...last_hour }, senders] = await Promise.all([
      this.scans.backlog(),
      this.traffic.lastHour(),
      this.processes.countSenders(),
    ]);
    const allHeld = Object.values(held).reduce((sum, count) => sum + count);
    return { ...backlog, held: allHeld, failing_receivers: failingReceivers, last_hour, senders };
  }

  @Get('stats')
  @Route({
    id: 'getTraffic',
    access: 'operator',
    summary: 'Count events and deliveries in each of the last 24 hours',
    reply: hoursReply,
  })
  async stats(): Promise<HoursReply> {
    return { data: (await this.traffic.hours()).map((hour) => ({ ...hour, start: formatTime(hour.start) })) };
  }

  @Get('me')
  @Route({
    id: 'getPlatformCredential',
    access: 'operator',
    summary: 'Learn which of the two tokens this is',
    reply: tokenReply,
  })
  me(@Req() { headers }: FastifyRequest): TokenReply {
    return { credential: this.authenticator.isPlatform(headers) ? 'platform' : 'operator' };
  }
}
