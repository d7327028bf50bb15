import { Module } from '@nestjs/common';
import { EgressIpsController } from './egress-ips.controller.js';

@Module({ controllers: [EgressIpsController] })
export class EgressIpsModule {}
