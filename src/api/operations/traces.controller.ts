import { Controller, Get, Query } from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import { z } from 'zod';
import { TraceStore } from '../../db/journal/trace-store.js';
import { anyAccountId, IS_PERIOD, uuid } from '../../domain/fields.js';
import { Id, Route } from '../http/route.js';
import {
  pageParameters,
  type PageReply,
  pageReply,
  parameter,
  presentPage,
  timeParameter,
} from '../http/schemas.js';
import { Limits } from '../limits.js';
import { Links } from '../links.js';
import { presentTrace, type TraceReply, traceReply } from './traces.schemas.js';

const runsQuery = z
  .strictObject({
    account_id: parameter(anyAccountId.optional()),
    event_id: parameter(uuid.optional()).describe('That event, of any type.'),
    since: timeParameter,
    until: timeParameter,
    ...pageParameters,
  })
  .check(IS_PERIOD);

@ApiTags('Operations')
@Controller('v1/platform/runs')
export class TracesController {
  constructor(
    private readonly traces: TraceStore,
    private readonly limits: Limits,
    private readonly links: Links,
  ) {}

  @Get(':run_id')
  @Route({
    id: 'traceRun',
    access: 'operator',
    summary: "Find a run's deliveries",
    reply: z.object({ data: z.array(traceReply) }).meta({ id: 'RunTraceList' }),
  })
  async traceRun(@Id('run_id', 'run') runId: string): Promise<{ data: TraceReply[] }> {
    const traces = await this.traces.traceRun(runId);
    return { data: traces.map((trace) => presentTrace(trace, this.limits, this.links)) };
  }

  @Get()
  @Route({
    id: 'listRuns',
    access: 'operator',
    summary: 'List reported runs, newest first',
    reply: pageReply(traceReply),
  })
  async listRuns(
    @Query({ schema: runsQuery }) { account_id, event_id, since, until, ...page }: z.output<typeof runsQuery>,
  ): Promise<PageReply<TraceReply>> {
    const runs = await this.traces.listRuns({ accountId: account_id, eventId: event_id, since, until }, page);
    return presentPage(runs, (trace) => presentTrace(trace, this.limits, this.links));
  }
}
