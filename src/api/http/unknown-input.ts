/**
 * A request with an unknown field is refused and changes nothing. Handlers use strict schemas. A route with no schema
 * for its query or body accepts no fields there.
 */
import type { ArgumentMetadata, PipeTransform } from '@nestjs/common';
import { ROUTE_ARGS_METADATA, RouteParamtypes } from '@nestjs/common/internal';
import type { FastifyInstance } from 'fastify';
import type { z } from 'zod';
import { readInput } from '../../domain/input.js';
import { invalidInput, Problem } from '../../domain/problem.js';
import { isApiRoute } from './paths.js';
import { optionalBody } from './schemas.js';

const PARTS = ['query', 'body'] as const;
type Part = (typeof PARTS)[number];

declare module 'fastify' {
  interface FastifyContextConfig {
    /** The parts of a request that its handler has a schema for. */
    validated?: Part[];
  }
}

const PARAMETER_TYPES: Record<Part, RouteParamtypes> = {
  query: RouteParamtypes.QUERY,
  body: RouteParamtypes.BODY,
};

/** Nest's metadata for a handler's parameters, keyed by `<type>:<index>`. `data` is set for a single field. */
type HandlerParameters = Record<string, { schema?: unknown; data?: unknown }>;

/** The parts of a request that a handler validates with `@Query({ schema })` or `@Body({ schema })`. */
export function partsValidatedBy(controller: object, method: string | symbol): Part[] {
  const parameters = Reflect.getMetadata(ROUTE_ARGS_METADATA, controller.constructor, method) as
    HandlerParameters | undefined;
  return PARTS.filter((part) =>
    Object.entries(parameters ?? {}).some(
      ([key, { schema, data }]) => key.startsWith(`${PARAMETER_TYPES[part]}:`) && schema && !data,
    ),
  );
}

/** Validates a handler's parameters against their schemas. */
export class SchemaPipe implements PipeTransform {
  transform(value: unknown, { schema }: ArgumentMetadata): unknown {
    const input = schema ? readInput(schema as z.ZodType, value) : value;
    if (input instanceof Problem) throw input;
    return input;
  }
}

const nothing = optionalBody({});

/** Runs before the interceptors, so a refused request neither reserves an `Idempotency-Key` nor gets a stored reply. */
export function refuseUnknownInput(fastify: FastifyInstance): void {
  fastify.addHook('preHandler', (request, _reply, done) => {
    const { url, config } = request.routeOptions;
    const unchecked = isApiRoute(url) ? PARTS.filter((part) => !config.validated?.includes(part)) : [];
    const issues = unchecked.flatMap((part) => nothing.safeParse(request[part]).error?.issues ?? []);
    done(issues.length > 0 ? invalidInput(issues) : undefined);
  });
}
