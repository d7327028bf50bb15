import { Body, Controller, Post, Req } from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import type { FastifyRequest } from 'fastify';
import { z } from 'zod';
import { ReportStore } from '../../db/events/report-store.js';
import { NOT_AN_OBJECT } from '../../domain/fields.js';
import { invalidInput } from '../../domain/problem.js';
import { type Acceptance, type Report, reportSchema } from '../../domain/report.js';
import { answerEach, batchReply, type BatchReply, listOf } from '../http/batch.js';
import { Route } from '../http/route.js';

const acceptanceReply = z
  .object({ event_id: z.uuid(), deliveries: z.int(), duplicate: z.boolean() })
  .meta({ id: 'Acceptance' });

const namedReport = reportSchema.meta({ id: 'Report' });

const batch = z
  .strictObject({ runs: listOf('runs', namedReport) }, NOT_AN_OBJECT)
  .meta({ id: 'ReportBatch' });

@ApiTags('Platform')
@Controller('v1/platform/runs')
export class ReportsController {
  constructor(private readonly reports: ReportStore) {}

  @Post()
  @Route({
    id: 'reportRun',
    access: 'platform',
    summary: 'Report a finished run',
    status: 202,
    reply: acceptanceReply,
    errors: ['status_conflict', 'account_erased'],
  })
  report(
    @Body({ schema: namedReport }) report: Report,
    @Req() { traceparent }: FastifyRequest,
  ): Promise<Acceptance> {
    return this.reports.acceptOne(report, { traceparent });
  }

  @Post('batch')
  @Route({
    id: 'reportRuns',
    access: 'platform',
    summary: 'Report many runs; a bad one fails alone',
    reply: batchReply(acceptanceReply).meta({ id: 'ReportBatchResult' }),
  })
  reportBatch(
    @Body({ schema: batch }) { runs }: z.output<typeof batch>,
    @Req() { traceparent }: FastifyRequest,
  ): Promise<BatchReply<Acceptance>> {
    const parsed = runs.map((run) => reportSchema.safeParse(run));
    return answerEach(
      parsed.map(({ data, error }) => data ?? invalidInput(error.issues)),
      (reports) => this.reports.accept(reports, { traceparent }),
    );
  }
}
