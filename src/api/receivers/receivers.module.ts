import { Module } from '@nestjs/common';
import { ImportController } from './import.controller.js';
import { ReceiversController } from './receivers.controller.js';
import { ReceiversService } from './receivers.service.js';

@Module({ controllers: [ReceiversController, ImportController], providers: [ReceiversService] })
export class ReceiversModule {}
