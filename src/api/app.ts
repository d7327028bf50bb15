import 'reflect-metadata';
import { Module, StandardSchemaValidationPipe } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import type { NestFastifyApplication } from '@nestjs/platform-fastify';
import type { Keyring } from '../crypto/keyring.js';
import type { Stores } from '../db/stores.js';
import { invalidInput } from '../domain/problem.js';
import type { RetrySettings } from '../domain/retry-policy.js';
import type { Role } from '../domain/role.js';
import type { Egress } from '../egress/egress.js';
import type { Logger } from '../telemetry/logger.js';
import type { Metrics } from '../telemetry/metrics.js';
import { AccountsController } from './accounts/accounts.controller.js';
import { ApiKeysController } from './api-keys/api-keys.controller.js';
import { Gate, type Tokens } from './auth/gate.js';
import { JournalController } from './deliveries/journal.controller.js';
import { RecoveryController } from './deliveries/recovery.controller.js';
import { RecoveryService } from './deliveries/recovery.service.js';
import { MAX_ATTEMPTS, StatsController } from './deliveries/stats.controller.js';
import { HealthController } from './health/health.controller.js';
import type { Readiness } from './health/readiness.js';
import { createAdapter } from './http/adapter.js';
import { serveOpenApi } from './http/openapi.js';
import { servePortal } from './http/portal.js';
import { ProblemFilter } from './http/problem-filter.js';
import type { Links } from './links.js';
import { InvestigationController } from './operations/investigation.controller.js';
import { MetricsController } from './operations/metrics.controller.js';
import { ReceiversController } from './receivers/receivers.controller.js';
import { ReceiversService } from './receivers/receivers.service.js';
import { ReportsController } from './runs/reports.controller.js';
import { RunsController } from './runs/runs.controller.js';

export interface AppDependencies {
  role: Role;
  settings: { tokens: Tokens; retry: RetrySettings; frameAncestors: string[] };
  /** What controllers may ask for, each by its class. */
  services: {
    stores: Stores;
    egress: Egress;
    keyring: Keyring;
    readiness: Readiness;
    metrics: Metrics;
    links: Links;
  };
  log: Logger;
}

const API_CONTROLLERS = [
  ReceiversController,
  JournalController,
  StatsController,
  RecoveryController,
  RunsController,
  ReportsController,
  ApiKeysController,
  AccountsController,
  InvestigationController,
];

@Module({ providers: [ReceiversService, RecoveryService] })
class AppModule {}

/** The HTTP side of a process, not yet listening. A worker answers only for its health and metrics. */
export async function createApp(dependencies: AppDependencies): Promise<NestFastifyApplication> {
  const { role, settings, services, log } = dependencies;
  const hasApi = role !== 'worker';
  const app = await NestFactory.create<NestFastifyApplication>(
    {
      module: AppModule,
      controllers: [...(hasApi ? API_CONTROLLERS : []), HealthController, MetricsController],
      providers: [
        ...Object.values(services).map((service) => ({
          provide: service.constructor,
          useValue: service,
        })),
        { provide: MAX_ATTEMPTS, useValue: settings.retry.maxAttempts },
      ],
    },
    createAdapter(new Gate(settings.tokens, services.stores)),
    // eslint-disable-next-line @typescript-eslint/no-unsafe-class-instance-assignment -- Nest types its plain options as a class.
    { logger: false, bodyParser: false, abortOnError: false },
  );
  app.useGlobalPipes(new StandardSchemaValidationPipe({ exceptionFactory: invalidInput }));
  app.useGlobalFilters(new ProblemFilter(log));
  if (hasApi) {
    serveOpenApi(app);
    servePortal(app.getHttpAdapter().getInstance(), settings.frameAncestors);
  }
  return app;
}
