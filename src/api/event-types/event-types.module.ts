import { Module } from '@nestjs/common';
import { DeclaredEventsController } from './declared-events.controller.js';
import { EventTypesController } from './event-types.controller.js';

@Module({ controllers: [EventTypesController, DeclaredEventsController] })
export class EventTypesModule {}
