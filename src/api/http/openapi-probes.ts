/** Describes the routes that every process serves, including workers. `@Route` cannot describe their replies. */
import type { OpenAPIObject, OperationObject, ResponseObject } from '@nestjs/swagger';
import { z } from 'zod';
import { readinessReply } from '../health/readiness.js';
import { refTo } from './named-schemas.js';
import { RETRY_AFTER } from './openapi-errors.js';

const liveness = z.object({ status: z.literal('ok') }).meta({ id: 'Liveness' });
const readiness = readinessReply.meta({ id: 'Readiness' });

function json(description: string, schema: z.ZodType): ResponseObject {
  return { description, content: { 'application/json': { schema: refTo(schema) } } };
}

const PROBES: Record<string, OperationObject> = {
  '/healthz': { operationId: 'getLiveness', responses: { 200: json('Alive', liveness) } },
  '/readyz': {
    operationId: 'getReadiness',
    responses: {
      200: json('Ready', readiness),
      503: { ...json('Not ready', readiness), headers: RETRY_AFTER },
    },
  },
  '/metrics': {
    operationId: 'getMetrics',
    responses: { 200: { description: 'Success', content: { 'text/plain': { schema: { type: 'string' } } } } },
  },
};

export function describeProbes({ paths }: OpenAPIObject): void {
  for (const [path, { operationId, responses }] of Object.entries(PROBES)) {
    const operation = paths[path]?.get as OperationObject;
    Object.assign(operation, { operationId, responses: { ...operation.responses, ...responses } });
  }
}
