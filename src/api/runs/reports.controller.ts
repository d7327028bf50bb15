import { Body, Controller, Post } from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import { z } from 'zod';
import { EventStore } from '../../db/event-store.js';
import { NOT_AN_OBJECT } from '../../domain/fields.js';
import { invalidInput, Problem } from '../../domain/problem.js';
import { type Acceptance, type Report, reportSchema } from '../../domain/report.js';
import { Route } from '../http/route.js';
import { problemReply } from '../http/schemas.js';

const acceptanceReply = z.object({ event_id: z.uuid(), deliveries: z.int(), duplicate: z.boolean() });

const MAX_BATCH = 500;

const batch = z.object(
  {
    runs: z
      .array(z.unknown().describe('A report, as for POST /v1/platform/runs.'), 'Give a list of reports.')
      .max(MAX_BATCH, `Send at most ${MAX_BATCH} reports in a batch.`),
  },
  NOT_AN_OBJECT,
);
type Batch = z.output<typeof batch>;

const batchReply = z.object({
  results: z.array(z.union([acceptanceReply, z.object({ error: problemReply })])),
});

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
  @Route({ access: 'platform', summary: 'Report many runs; a bad one fails alone', reply: batchReply })
  async reportBatch(
    @Body({ schema: batch }) { runs }: Batch,
  ): Promise<{ results: (Acceptance | { error: Problem })[] }> {
    const parsed = runs.map((run) => reportSchema.safeParse(run));
    const answers = await this.events.accept(parsed.flatMap(({ data }) => data ?? []));
    const results = parsed.map(({ error }) => (error ? invalidInput(error.issues) : answers.shift()));
    return {
      results: results.flatMap((result) => (result instanceof Problem ? { error: result } : (result ?? []))),
    };
  }
}
