import { Controller, Get } from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import { z } from 'zod';
import { InvestigationStore, type RunTrace, SKIP_REASONS } from '../../db/investigation-store.js';
import { BacklogStore } from '../../db/queue/backlog-store.js';
import { workflowIdOf } from '../../domain/delivery.js';
import { formatTime } from '../../domain/time.js';
import { entryReply, presentEntry } from '../deliveries/deliveries.schemas.js';
import { Id, Route } from '../http/route.js';
import { timeReply } from '../http/schemas.js';
import { Links } from '../links.js';

const traceReply = z.object({
  account_id: z.string(),
  event_id: z.uuid(),
  accepted_at: timeReply,
  deliveries: z.array(
    entryReply.extend({ receiver_id: z.uuid(), workflow_id: z.string(), temporal_url: z.url().nullable() }),
  ),
  skipped: z.array(z.object({ receiver_id: z.uuid(), reason: z.enum(SKIP_REASONS) })),
});
type TraceReply = z.output<typeof traceReply>;

const backlogReply = z.object({
  due: z.int(),
  oldest_due_seconds: z.int(),
  sending: z.int(),
  waiting_retry: z.int(),
  held: z.int(),
});

@ApiTags('Operations')
@Controller('v1/platform')
export class InvestigationController {
  constructor(
    private readonly investigation: InvestigationStore,
    private readonly backlog: BacklogStore,
    private readonly links: Links,
  ) {}

  @Get('runs/:run_id')
  @Route({
    access: 'operator',
    summary: "Find a run's deliveries",
    reply: z.object({ data: z.array(traceReply) }),
  })
  async traceRun(@Id('run_id', 'run') runId: string): Promise<{ data: TraceReply[] }> {
    return { data: (await this.investigation.traceRun(runId)).map((trace) => this.present(trace)) };
  }

  @Get('status')
  @Route({ access: 'operator', summary: "Read the service's own backlog", reply: backlogReply })
  async status(): Promise<z.output<typeof backlogReply>> {
    const { held, ...backlog } = await this.backlog.read();
    return { ...backlog, held: Object.values(held).reduce((sum, count) => sum + count) };
  }

  private present(trace: RunTrace): TraceReply {
    return {
      account_id: trace.accountId,
      event_id: trace.eventId,
      accepted_at: formatTime(trace.acceptedAt),
      deliveries: trace.deliveries.map((delivery) => ({
        ...presentEntry(delivery),
        receiver_id: delivery.receiverId,
        workflow_id: workflowIdOf(delivery),
        temporal_url: delivery.started ? this.links.workflow(workflowIdOf(delivery)) : null,
      })),
      skipped: trace.skipped.map(({ receiverId, reason }) => ({ receiver_id: receiverId, reason })),
    };
  }
}
