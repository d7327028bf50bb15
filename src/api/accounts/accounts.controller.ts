import { Controller, Delete, Post, Req } from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import type { FastifyRequest } from 'fastify';
import { z } from 'zod';
import { hashToken, newToken, PORTAL_TOKEN_PREFIX } from '../../crypto/tokens.js';
import { PortalSessionStore } from '../../db/portal-session-store.js';
import { RemovalStore } from '../../db/removal-store.js';
import { formatTime } from '../../domain/time.js';
import { NamedAccount, Route } from '../http/route.js';
import { timeReply } from '../http/schemas.js';
import { Links } from '../links.js';

const sessionReply = z.object({ url: z.url(), expires_at: timeReply });
type SessionReply = z.output<typeof sessionReply>;

@ApiTags('Platform')
@Controller('v1/platform/accounts/:account_id')
export class AccountsController {
  constructor(
    private readonly portalSessions: PortalSessionStore,
    private readonly removal: RemovalStore,
    private readonly links: Links,
  ) {}

  @Post('portal-sessions')
  @Route({
    access: 'platform',
    summary: 'Make a one-hour link to the settings page',
    status: 201,
    reply: sessionReply,
  })
  async openPortal(@NamedAccount() accountId: string, @Req() request: FastifyRequest): Promise<SessionReply> {
    const token = newToken(PORTAL_TOKEN_PREFIX);
    const expiresAt = await this.portalSessions.open(accountId, hashToken(token));
    const url = this.links.settingsPage(token, `${request.protocol}://${request.host}`);
    return { url, expires_at: formatTime(expiresAt) };
  }

  @Delete()
  @Route({ access: 'platform', summary: "Stop an account's deliveries and erase its data", status: 204 })
  erase(@NamedAccount() accountId: string): Promise<void> {
    return this.removal.eraseAccount(accountId);
  }
}
