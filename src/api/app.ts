import 'reflect-metadata';
import type { Server } from 'node:http';
import { type DynamicModule, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import type { NestFastifyApplication } from '@nestjs/platform-fastify';
import type { FastifyInstance } from 'fastify';
import type { Keyring } from '../crypto/keyring.js';
import type { Stores } from '../db/stores.js';
import type { SendCaps } from '../domain/delivery.js';
import type { RetrySettings } from '../domain/retry-policy.js';
import type { Role } from '../domain/role.js';
import type { Egress } from '../egress/egress.js';
import { LOG, type Logger } from '../telemetry/logger.js';
import type { Metrics } from '../telemetry/metrics.js';
import type { Tracing } from '../telemetry/tracing.js';
import { AccountsModule } from './accounts/accounts.module.js';
import { ApiKeysModule } from './api-keys/api-keys.module.js';
import { AuditModule } from './audit/audit.module.js';
import { Authenticator, type Tokens } from './auth/authenticator.js';
import { DeliveriesModule } from './deliveries/deliveries.module.js';
import { EgressIpsModule } from './egress-ips/egress-ips.module.js';
import { EventTypesModule } from './event-types/event-types.module.js';
import { EventsModule } from './events/events.module.js';
import type { FeedReaders } from './events/feed-readers.js';
import { HealthModule } from './health/health.module.js';
import type { Readiness } from './health/readiness.js';
import { HoldsModule } from './holds/holds.module.js';
import { logChangesBeforeReplying } from './http/audit-logging.js';
import { createAdapter } from './http/adapter.js';
import { connectionLimits, descriptorLimit, limitConnections } from './http/connection-limit.js';
import type { MemoryBudget } from './http/memory-budget.js';
import { serveOpenApi } from './http/openapi.js';
import { servePortal } from './http/portal.js';
import { ProblemFilter } from './http/problem-filter.js';
import { RequestLog } from './http/request-log.js';
import { SchemaPipe } from './http/unknown-input.js';
import { Limits } from './limits.js';
import type { Links } from './links.js';
import { InvestigationModule } from './operations/investigation.module.js';
import { MetricsModule } from './operations/metrics.module.js';
import { ReceiversModule } from './receivers/receivers.module.js';
import { RunsModule } from './runs/runs.module.js';

export interface AppDependencies {
  role: Role;
  settings: {
    tokens: Tokens;
    retry: RetrySettings;
    caps: SendCaps;
    poolSize: number;
    retentionDays: number;
    frameAncestors: string[];
  };
  /** Controllers and services inject these by class. They can inject each store, but not `stores` itself. */
  services: {
    stores: Stores;
    readers: FeedReaders;
    budget: MemoryBudget;
    egress: Egress;
    keyring: Keyring;
    readiness: Readiness;
    metrics: Metrics;
    links: Links;
  };
  log: Logger;
  tracing: Tracing;
}

const API_MODULES = [
  ReceiversModule,
  DeliveriesModule,
  EventsModule,
  EventTypesModule,
  RunsModule,
  ApiKeysModule,
  AuditModule,
  EgressIpsModule,
  AccountsModule,
  HoldsModule,
  InvestigationModule,
];
const PROCESS_MODULES = [HealthModule, MetricsModule];

@Module({})
class AppModule {}

/** Makes the process's services injectable in every module. A new store only needs to be added to `Stores`. */
@Module({})
class DependenciesModule {
  static of(
    { services: { stores, ...others }, settings, log }: AppDependencies,
    authenticator: Authenticator,
  ): DynamicModule {
    const instances = [authenticator, ...Object.values(others), ...(Object.values(stores) as object[])];
    const providers = [
      ...instances.map((instance) => ({ provide: instance.constructor, useValue: instance })),
      { provide: LOG, useValue: log },
      {
        provide: Limits,
        useValue: new Limits(settings.retry.maxAttempts, settings.caps.perReceiver, settings.retentionDays),
      },
    ];
    return { module: DependenciesModule, global: true, providers, exports: providers };
  }
}

function shareDescriptors(server: Server, { settings, services, log }: AppDependencies): void {
  const descriptors = descriptorLimit();
  const limits = connectionLimits(descriptors, settings.caps.total, settings.poolSize);
  limitConnections(server, limits.connections);
  services.readers.limitTo(limits.waitingReaders);
  if (descriptors < limits.descriptorsWanted) {
    log.warn(
      { descriptors, connections: limits.connections, waiting_readers: limits.waitingReaders },
      `The limit on open files is low, so few connections are taken. Raise it to at least ${limits.descriptorsWanted}.`,
    );
  }
}

/** Builds the HTTP application, which is not yet listening. A worker serves only health checks and metrics. */
export async function createApp(dependencies: AppDependencies): Promise<NestFastifyApplication> {
  const { role, settings, services, log, tracing } = dependencies;
  const { apiKeys, portalSessions } = services.stores;
  const authenticator = new Authenticator(settings.tokens, apiKeys, portalSessions);
  const adapter = createAdapter(
    authenticator,
    new RequestLog(log, services.metrics, tracing),
    services.budget,
  );
  shareDescriptors(adapter.getInstance<FastifyInstance>().server, dependencies);
  logChangesBeforeReplying(adapter.getInstance<FastifyInstance>(), services.stores.auditLogger);
  const hasApi = role !== 'worker';
  const app = await NestFactory.create<NestFastifyApplication>(
    {
      module: AppModule,
      imports: [
        DependenciesModule.of(dependencies, authenticator),
        ...(hasApi ? API_MODULES : []),
        ...PROCESS_MODULES,
      ],
    },
    adapter,
    // eslint-disable-next-line @typescript-eslint/no-unsafe-class-instance-assignment -- Nest types its plain options as a class.
    { logger: false, bodyParser: false, abortOnError: false },
  );
  app.useGlobalPipes(new SchemaPipe());
  app.useGlobalFilters(new ProblemFilter(log));
  if (hasApi) {
    serveOpenApi(app, adapter);
    servePortal(app.getHttpAdapter().getInstance(), settings.frameAncestors);
  }
  return app;
}
