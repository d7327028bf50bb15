import { Module } from '@nestjs/common';
import { AccountsController } from './accounts.controller.js';
import { MeController } from './me.controller.js';

@Module({ controllers: [AccountsController, MeController] })
export class AccountsModule {}
