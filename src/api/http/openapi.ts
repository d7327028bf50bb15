import type { INestApplication } from '@nestjs/common';
import type { FastifyAdapter } from '@nestjs/platform-fastify';
import { DocumentBuilder, SwaggerModule } from '@nestjs/swagger';
import type { FastifyInstance } from 'fastify';
import { z } from 'zod';
import { VERSION } from '../../telemetry/version.js';
import { mountPublic } from './access.js';
import { problemReply } from './schemas.js';

/** Serves `/openapi.json` and `/docs`, made from the same schemas that validate requests. */
export function serveOpenApi(app: INestApplication, adapter: FastifyAdapter): void {
  const base = new DocumentBuilder()
    .setTitle('olesa-webhooks')
    .setDescription(
      "Tells an O·LESA customer's server, by signed HTTP POST, that an AI agent's run has ended.",
    )
    .setVersion(VERSION)
    .addBearerAuth({ type: 'http', bearerFormat: 'API key, platform token or operator token' })
    .build();
  const Problem = z.toJSONSchema(problemReply, { target: 'openapi-3.0' }) as object;
  const document = SwaggerModule.createDocument(app, {
    ...base,
    components: { ...base.components, schemas: { Problem } },
  });
  const root = adapter.getInstance<FastifyInstance>();
  mountPublic(root, (scope) => {
    // Swagger mounts its routes on whatever instance the adapter holds.
    adapter.setInstance(scope);
    SwaggerModule.setup('docs', app, document, {
      jsonDocumentUrl: 'openapi.json',
      raw: ['json'],
      customSiteTitle: 'olesa-webhooks API',
      swaggerOptions: { validatorUrl: null },
    });
    adapter.setInstance(root);
  });
}
