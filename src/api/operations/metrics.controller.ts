import { Controller, Get, Header, Inject } from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import pTimeout from 'p-timeout';
import { TrafficStore } from '../../db/journal/traffic-store.js';
import { ScanStore } from '../../db/queue/scan-store.js';
import { LOG, type Logger } from '../../telemetry/logger.js';
import { Metrics } from '../../telemetry/metrics.js';
import { Readiness } from '../health/readiness.js';
import { Route } from '../http/route.js';

const TIMEOUT_MS = 2_000;

@ApiTags('Operations')
@Controller('metrics')
export class MetricsController {
  constructor(
    private readonly scans: ScanStore,
    private readonly traffic: TrafficStore,
    private readonly metrics: Metrics,
    private readonly readiness: Readiness,
    @Inject(LOG) private readonly log: Logger,
  ) {}

  /** Still responds during an outage, when metrics are needed most. */
  @Get()
  @Header('Content-Type', 'text/plain; version=0.0.4; charset=utf-8')
  @Route({ access: 'operator', summary: 'Prometheus metrics' })
  async scrape(): Promise<string> {
    const [backlog, vitals, { postgres, temporal, worker, resolver, postgres_fault }] = await Promise.all([
      this.withTimeout(this.scans.backlog()),
      this.withTimeout(this.traffic.vitals()),
      this.readiness.check(),
    ]);
    return this.metrics.render({ backlog, vitals }, { postgres, temporal, worker, resolver }, postgres_fault);
  }

  private withTimeout<T>(figures: Promise<T>): Promise<T | undefined> {
    return pTimeout(figures, { milliseconds: TIMEOUT_MS }).catch((err: unknown) => {
      this.log.error({ err }, 'Some figures cannot be read, so their gauges are left out');
      return undefined;
    });
  }
}
