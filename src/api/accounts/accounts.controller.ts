import { Controller, Delete } from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import { Stores } from '../../db/stores.js';
import { NamedAccount, Route } from '../http/route.js';

@ApiTags('Platform')
@Controller('v1/platform/accounts/:account_id')
export class AccountsController {
  constructor(private readonly stores: Stores) {}

  @Delete()
  @Route({ access: 'platform', summary: "Stop an account's deliveries and erase its data", status: 204 })
  erase(@NamedAccount() accountId: string): Promise<void> {
    return this.stores.removal.eraseAccount(accountId);
  }
}
