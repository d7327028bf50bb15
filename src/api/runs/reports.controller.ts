import { Body, Controller, Post } from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import { z } from 'zod';
import { EventStore } from '../../db/event-store.js';
import { invalidInput } from '../../domain/problem.js';
import { type Acceptance, type Report, reportSchema } from '../../domain/report.js';
import { answerEach, batchOf, batchReply, type BatchReply } from '../http/batch.js';
import { Route } from '../http/route.js';

const acceptanceReply = z.object({ event_id: z.uuid(), deliveries: z.int(), duplicate: z.boolean() });

const batch = batchOf('runs', reportSchema);

@ApiTags('Platform')
@Controller('v1/platform/runs')
export class ReportsController {
  constructor(private readonly events: EventStore) {}

  @Post()
  @Route({ access: 'platform', summary: 'Report a finished run', status: 202, reply: acceptanceReply })
  report(@Body({ schema: reportSchema }) report: Report): Promise<Acceptance> {
    return this.events.acceptOne(report);
  }

  @Post('batch')
  @Route({
    access: 'platform',
    summary: 'Report many runs; a bad one fails alone',
    reply: batchReply(acceptanceReply),
  })
  reportBatch(@Body({ schema: batch }) { runs }: z.output<typeof batch>): Promise<BatchReply<Acceptance>> {
    const parsed = runs.map((run) => reportSchema.safeParse(run));
    return answerEach(
      parsed.map(({ data, error }) => data ?? invalidInput(error.issues)),
      (reports) => this.events.accept(reports),
    );
  }
}
