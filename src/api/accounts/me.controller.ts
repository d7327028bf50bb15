import { Controller, Get } from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import { z } from 'zod';
import { formatTime } from '../../domain/time.js';
import type { Caller } from '../auth/authenticator.js';
import { By, Route } from '../http/route.js';
import { timeReply } from '../http/schemas.js';

const meReply = z
  .object({
    account_id: z.string(),
    credential: z.enum(['api_key', 'link', 'platform']),
    expires_at: timeReply.nullable(),
    read_only: z.boolean(),
  })
  .meta({ id: 'Me' });
export type MeReply = z.output<typeof meReply>;

@ApiTags('Receivers')
@Controller('v1/me')
export class MeController {
  @Get()
  @Route({
    id: 'getMe',
    access: 'account',
    summary: 'Learn which account a credential opens',
    reply: meReply,
  })
  me(@By() { accountId, actor, expiresAt, isReadOnly = false }: Caller): MeReply {
    return {
      account_id: accountId,
      credential: actor.type as MeReply['credential'],
      expires_at: formatTime(expiresAt ?? null),
      read_only: isReadOnly,
    };
  }
}
