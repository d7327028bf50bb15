import { Body, Controller, Delete, Get, Put, Res } from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { z } from 'zod';
import { EventTypeStore } from '../../db/events/event-type-store.js';
import { declaration, declaredName } from '../../domain/declared-event.js';
import { writeJson } from '../../domain/json.js';
import { RUN_TYPES_INFO } from '../../domain/sample-event.js';
import { MemoryBudget } from '../http/memory-budget.js';
import type { Actor } from '../../domain/audit.js';
import { ByPlatform, Named, Route } from '../http/route.js';
import { anyObjectReply, inBothLanguages } from '../http/schemas.js';

const namedDeclaration = declaration.meta({ id: 'EventTypeDeclaration' });

const typeReply = z
  .object({
    name: z.string(),
    description: inBothLanguages,
    example: anyObjectReply.describe("An event's data."),
  })
  .meta({ id: 'EventType' });

@Controller('v1')
export class EventTypesController {
  constructor(
    private readonly types: EventTypeStore,
    private readonly budget: MemoryBudget,
  ) {}

  @Get('event-types')
  @ApiTags('Events')
  @Route({
    id: 'listEventTypes',
    access: 'account',
    summary: 'List the types that a receiver can ask for, the three of runs first',
    reply: z.object({ data: z.array(typeReply) }).meta({ id: 'EventTypeList' }),
  })
  async list(@Res({ passthrough: true }) reply: FastifyReply): Promise<string> {
    await this.budget.reserveReply(reply, await this.types.listBytes());
    reply.type('application/json');
    return writeJson({ data: [...RUN_TYPES_INFO, ...(await this.types.list())] });
  }

  @Put('platform/event-types/:name')
  @ApiTags('Platform')
  @Route({
    id: 'declareEventType',
    access: 'platform',
    summary: 'Declare a type of event, or describe it anew',
    reply: typeReply,
  })
  async declare(
    @Named('name', declaredName) name: string,
    @Body({ schema: namedDeclaration }) body: z.output<typeof declaration>,
    @ByPlatform() actor: Actor,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<string> {
    await this.types.declare({ name, ...body }, actor);
    reply.type('application/json');
    return writeJson({ name, ...body });
  }

  @Delete('platform/event-types/:name')
  @ApiTags('Platform')
  @Route({
    id: 'deleteEventType',
    access: 'platform',
    summary: 'Take no more events or subscriptions of a type',
    status: 204,
  })
  delete(@Named('name', declaredName) name: string, @ByPlatform() actor: Actor): Promise<void> {
    return this.types.delete(name, actor);
  }
}
