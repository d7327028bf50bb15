import type { INestApplication } from '@nestjs/common';
import type { FastifyAdapter } from '@nestjs/platform-fastify';
import {
  type OpenAPIObject,
  type OperationObject,
  type ReferenceObject,
  type RequestBodyObject,
  type SchemaObject,
  SwaggerModule,
} from '@nestjs/swagger';
import type { FastifyInstance } from 'fastify';
import type { z } from 'zod';
import { ACTOR_NAME_HEADER } from '../auth/platform-actor.js';
import { VERSION } from '../../telemetry/version.js';
import { WEBHOOKS } from '../events/events.webhooks.js';
import { mountPublic } from './access.js';
import { describe, namedSchemas } from './named-schemas.js';
import { describeErrors } from './openapi-errors.js';
import { describeProbes } from './openapi-probes.js';
import { SECURITY_SCHEMES } from './openapi-security.js';

const TAGS = {
  Receivers: "The servers that get an account's events.",
  Journal: 'What was sent to a receiver, and how it answered.',
  Recovery: 'Test a receiver, and send again what it missed.',
  Events: 'What receivers get, and the feed of the same events.',
  Runs: 'The whole output of a run.',
  Platform: 'Report runs, and manage accounts.',
  Operations: 'Look into the service, across accounts.',
};

const ACTOR_NAME = {
  name: ACTOR_NAME_HEADER,
  in: 'header',
  description:
    'With the platform token: who makes this change, for the audit log. Percent-encoded, of up to 100 characters.',
  schema: { type: 'string' },
} as const;

const HEAD: Omit<OpenAPIObject, 'paths'> = {
  openapi: '3.1.0',
  info: {
    title: 'olesa-webhooks',
    description: "Tells an O·LESA customer's server, by signed HTTP POST, that an AI agent's run has ended.",
    version: VERSION,
    license: { name: 'MIT', url: 'https://opensource.org/license/mit' },
  },
  servers: [{ url: '.', description: "Where this document is, behind a proxy's path prefix too." }],
  tags: Object.entries(TAGS).map(([name, description]) => ({ name, description })),
  webhooks: WEBHOOKS,
};

/**
 * Replaces Nest's start-up script, which embeds the document and so loses a proxy's path prefix. The document's URL is
 * derived from the style sheet's, which is in `<prefix>/docs/` whether or not the page's URL ends in a slash.
 */
const START_UI = `window.onload = () => {
  const { href } = new URL('../openapi.json', document.querySelector('link[rel=stylesheet]').href);
  window.ui = SwaggerUIBundle({ dom_id: '#swagger-ui', url: href, deepLinking: true, validatorUrl: null });
};`;

/** Nest marks every body as required, but a body whose schema has a default is optional. */
function describeBody(body: RequestBodyObject, schemas: Record<string, SchemaObject>): void {
  const { $ref } = body.content['application/json']?.schema as ReferenceObject;
  const schema = schemas[$ref.slice($ref.lastIndexOf('/') + 1)] ?? {};
  body.required = schema.default === undefined;
  allowNulls(schema);
}

/** The API accepts null for any optional field of a body. */
function allowNulls({ properties = {}, required = [] }: SchemaObject): void {
  for (const [name, field] of Object.entries(properties)) {
    if (required.includes(name) || JSON.stringify(field).includes('"null"')) continue;
    const {
      description,
      default: byDefault,
      ...values
    } = field as { description?: string; default?: unknown };
    properties[name] = { description, default: byDefault, anyOf: [values, { type: 'null' }] };
  }
}

function createDocument(app: INestApplication): OpenAPIObject {
  const schemas = namedSchemas() as Record<string, SchemaObject>;
  const document = SwaggerModule.createDocument(
    app,
    { ...HEAD, components: { securitySchemes: SECURITY_SCHEMES, schemas } },
    { standardSchemaConverter: (schema) => ({ schema: describe(schema as z.ZodType) }) },
  );
  for (const [path, operations] of Object.entries(document.paths)) {
    for (const [method, operation] of Object.entries(operations as Record<string, OperationObject>)) {
      if (method !== 'get') (operation.parameters ??= []).push(ACTOR_NAME);
      describeErrors(path, operation);
      if (operation.requestBody) describeBody(operation.requestBody as RequestBodyObject, schemas);
    }
  }
  describeProbes(document);
  return document;
}

/** Serves `/openapi.json` and `/docs`. The document is built on first use, from the schemas that validate requests. */
export function serveOpenApi(app: INestApplication, adapter: FastifyAdapter): void {
  const root = adapter.getInstance<FastifyInstance>();
  mountPublic(root, (scope) => {
    // Swagger mounts its routes on whatever instance the adapter holds.
    adapter.setInstance(scope);
    SwaggerModule.setup('docs', app, () => createDocument(app), {
      jsonDocumentUrl: 'openapi.json',
      raw: ['json'],
      customSiteTitle: 'olesa-webhooks API',
      customJsStr: START_UI,
    });
    adapter.setInstance(root);
  });
}
