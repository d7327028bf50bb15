import { Body, Controller, Post } from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import { z } from 'zod';
import { Stores } from '../../db/stores.js';
import { type Acceptance, type Report, reportSchema } from '../../domain/report.js';
import { Route } from '../http/route.js';

const acceptanceReply = z.object({ event_id: z.uuid(), deliveries: z.int(), duplicate: z.boolean() });

@ApiTags('Platform')
@Controller('v1/platform/runs')
export class ReportsController {
  constructor(private readonly stores: Stores) {}

  @Post()
  @Route({ access: 'platform', summary: 'Report a finished run', status: 202, reply: acceptanceReply })
  report(@Body({ schema: reportSchema }) report: Report): Promise<Acceptance> {
    return this.stores.events.acceptOne(report);
  }
}
