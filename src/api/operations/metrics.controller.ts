import { Controller, Get, Header, Inject } from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import pTimeout from 'p-timeout';
import { SurveyStore } from '../../db/queue/survey-store.js';
import { LOG, type Logger } from '../../telemetry/logger.js';
import { Metrics } from '../../telemetry/metrics.js';
import { Readiness } from '../health/readiness.js';
import { Route } from '../http/route.js';

const PATIENCE_MS = 2_000;

@ApiTags('Operations')
@Controller('metrics')
export class MetricsController {
  constructor(
    private readonly surveys: SurveyStore,
    private readonly metrics: Metrics,
    private readonly readiness: Readiness,
    @Inject(LOG) private readonly log: Logger,
  ) {}

  /** Answers during an outage too, which is when it is needed most. */
  @Get()
  @Header('Content-Type', 'text/plain; version=0.0.4; charset=utf-8')
  @Route({ access: 'operator', summary: 'Prometheus metrics' })
  async scrape(): Promise<string> {
    const [backlog, { postgres, temporal, worker, resolver, postgres_fault }] = await Promise.all([
      pTimeout(this.surveys.backlog(), { milliseconds: PATIENCE_MS }).catch((err: unknown) => {
        this.log.error({ err }, 'The backlog cannot be read, so its gauges are left out');
        return undefined;
      }),
      this.readiness.check(),
    ]);
    return this.metrics.render(backlog, { postgres, temporal, worker, resolver }, postgres_fault);
  }
}
