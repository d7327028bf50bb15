import { type CallHandler, type ExecutionContext, Injectable, type NestInterceptor } from '@nestjs/common';
import { type Observable, tap } from 'rxjs';
import { Problem } from '../../domain/problem.js';
import { Metrics } from '../../telemetry/metrics.js';
import type { BatchReply } from '../http/batch.js';

/** Counts the reports that are refused because of their content, whether sent alone or in a batch. */
@Injectable()
export class CountRefusals implements NestInterceptor {
  constructor(private readonly metrics: Metrics) {}

  intercept(_: ExecutionContext, next: CallHandler<Partial<BatchReply<object>>>): Observable<unknown> {
    const { reportsRefused } = this.metrics;
    return next.handle().pipe(
      tap({
        next: ({ results = [] }) => reportsRefused.inc(results.filter((result) => 'error' in result).length),
        error: (error) => reportsRefused.inc(Number(error instanceof Problem)),
      }),
    );
  }
}
