import { Module } from '@nestjs/common';
import { InvestigationController } from './investigation.controller.js';
import { StatusController } from './status.controller.js';

@Module({ controllers: [InvestigationController, StatusController] })
export class InvestigationModule {}
