import 'reflect-metadata';
import { Module, StandardSchemaValidationPipe } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import type { NestFastifyApplication } from '@nestjs/platform-fastify';
import { Keyring } from '../crypto/keyring.js';
import { Stores } from '../db/stores.js';
import { invalidInput } from '../domain/problem.js';
import { Egress } from '../egress/egress.js';
import type { Logger } from '../telemetry/logger.js';
import { ApiKeysController } from './api-keys/api-keys.controller.js';
import { Gate, type Tokens } from './auth/gate.js';
import { JournalController } from './deliveries/journal.controller.js';
import { HealthController } from './health/health.controller.js';
import { Readiness, type Role } from './health/readiness.js';
import { createAdapter } from './http/adapter.js';
import { serveOpenApi } from './http/openapi.js';
import { ProblemFilter } from './http/problem-filter.js';
import { ReceiversController } from './receivers/receivers.controller.js';
import { ReceiversService } from './receivers/receivers.service.js';
import { ReportsController } from './runs/reports.controller.js';
import { RunsController } from './runs/runs.controller.js';

export interface AppDependencies {
  role: Role;
  tokens: Tokens;
  stores: Stores;
  egress: Egress;
  keyring: Keyring;
  readiness: Readiness;
  log: Logger;
}

const API_CONTROLLERS = [
  ReceiversController,
  JournalController,
  RunsController,
  ReportsController,
  ApiKeysController,
];

const OPTIONS = { logger: false, bodyParser: false, abortOnError: false } as const;

@Module({ providers: [ReceiversService] })
class AppModule {}

/** The HTTP side of a process, not yet listening. A worker answers only the health routes. */
export async function createApp(dependencies: AppDependencies): Promise<NestFastifyApplication> {
  const { role, tokens, stores, egress, keyring, readiness, log } = dependencies;
  const hasApi = role !== 'worker';
  const app = await NestFactory.create<NestFastifyApplication>(
    {
      module: AppModule,
      controllers: [...(hasApi ? API_CONTROLLERS : []), HealthController],
      providers: [
        { provide: Stores, useValue: stores },
        { provide: Egress, useValue: egress },
        { provide: Keyring, useValue: keyring },
        { provide: Readiness, useValue: readiness },
      ],
    },
    createAdapter(new Gate(tokens, stores)),
    OPTIONS,
  );
  app.useGlobalPipes(new StandardSchemaValidationPipe({ exceptionFactory: invalidInput }));
  app.useGlobalFilters(new ProblemFilter(log));
  if (hasApi) serveOpenApi(app);
  return app;
}
