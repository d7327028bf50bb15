import { Module } from '@nestjs/common';
import { ReceiversController } from './receivers.controller.js';
import { ReceiversService } from './receivers.service.js';

@Module({ controllers: [ReceiversController], providers: [ReceiversService] })
export class ReceiversModule {}
