import { Module } from '@nestjs/common';
import { OverviewController } from './overview.controller.js';
import { SearchController } from './search.controller.js';
import { StatusController } from './status.controller.js';
import { TracesController } from './traces.controller.js';

@Module({ controllers: [TracesController, OverviewController, SearchController, StatusController] })
export class InvestigationModule {}
