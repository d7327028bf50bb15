import { Controller, Get, Res } from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { z } from 'zod';
import { EventStore } from '../../db/events/event-store.js';
import { RUN_STATUSES } from '../../domain/report.js';
import { metadataReply } from '../events/events.schemas.js';
import { MemoryBudget } from '../http/memory-budget.js';
import { Account, Id, Route } from '../http/route.js';
import { timeReply } from '../http/schemas.js';

const runReply = z
  .object({
    run_id: z.guid(),
    event_id: z.uuid(),
    kind: z.string(),
    status: z.enum(RUN_STATUSES),
    output: z.string().nullable(),
    error: z.enum(['agent_failed']).nullable(),
    cost: z.string(),
    metadata: metadataReply,
    finished_at: timeReply,
  })
  .meta({ id: 'Run' });
type RunReply = z.output<typeof runReply>;

@ApiTags('Runs')
@Controller('v1/runs')
export class RunsController {
  constructor(
    private readonly events: EventStore,
    private readonly budget: MemoryBudget,
  ) {}

  @Get(':run_id')
  @Route({
    id: 'getRun',
    access: 'account',
    summary: 'Read a run with its whole output',
    reply: runReply,
    errors: ['overloaded', 'event_erased'],
  })
  async get(
    @Account() account: string,
    @Id('run_id', 'run') runId: string,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<RunReply> {
    await this.budget.reserveReply(reply, await this.events.outputBytes(account, runId));
    const { id, created_at, data } = await this.events.getRun(account, runId);
    const { run_id, kind, status, output, error, cost, metadata } = data;
    return { run_id, event_id: id, kind, status, output, error, cost, metadata, finished_at: created_at };
  }
}
