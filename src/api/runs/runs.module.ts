import { Module } from '@nestjs/common';
import { ReportsController } from './reports.controller.js';
import { RunsController } from './runs.controller.js';

@Module({ controllers: [RunsController, ReportsController] })
export class RunsModule {}
