import { Controller, Get, Header } from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import { InvestigationStore } from '../../db/investigation-store.js';
import { Metrics } from '../../telemetry/metrics.js';
import { Readiness } from '../health/readiness.js';
import { Route } from '../http/route.js';

@ApiTags('Operations')
@Controller('metrics')
export class MetricsController {
  constructor(
    private readonly investigation: InvestigationStore,
    private readonly metrics: Metrics,
    private readonly readiness: Readiness,
  ) {}

  /** Answers during an outage too, which is when it is needed most. */
  @Get()
  @Header('Content-Type', 'text/plain; version=0.0.4; charset=utf-8')
  @Route({ access: 'operator', summary: 'Prometheus metrics' })
  async scrape(): Promise<string> {
    const [backlog, { postgres, temporal, worker, resolver }] = await Promise.all([
      this.investigation.backlog().catch(() => undefined),
      this.readiness.check(),
    ]);
    return this.metrics.render(backlog, { postgres, temporal, worker, resolver });
  }
}
