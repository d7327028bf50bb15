import { Body, Controller, Delete, Post, Req } from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import type { FastifyRequest } from 'fastify';
import { z } from 'zod';
import { hashToken, newToken, PORTAL_TOKEN_PREFIX, READ_ONLY_TOKEN_PREFIX } from '../../crypto/tokens.js';
import { PortalSessionStore } from '../../db/portal-session-store.js';
import { RemovalStore } from '../../db/removal-store.js';
import { NOT_AN_OBJECT, wholeNumber, yesOrNo } from '../../domain/fields.js';
import { formatTime } from '../../domain/time.js';
import { NamedAccount, Route } from '../http/route.js';
import { timeReply } from '../http/schemas.js';
import { Links } from '../links.js';

/** How Go and PHP write an empty set of options. */
const isNothing = (body: unknown): boolean => body === null || (Array.isArray(body) && body.length === 0);

/** Other fields are dropped, as they always were, so the reply says what was granted. */
const newSession = z
  .preprocess(
    (body) => (isNothing(body) ? {} : body),
    z.object(
      {
        read_only: yesOrNo.default(false).describe('The link gets 403 for every change.'),
        expires_in: wholeNumber(60, 86_400).default(3_600).describe('Seconds.'),
      },
      NOT_AN_OBJECT,
    ),
  )
  .prefault({})
  .meta({ id: 'NewPortalSession' });

const sessionReply = z
  .object({ url: z.url(), expires_at: timeReply, read_only: z.boolean() })
  .meta({ id: 'PortalSession' });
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
    id: 'createPortalSession',
    access: 'platform',
    summary: 'Make a link to the settings page',
    status: 201,
    reply: sessionReply,
    idempotency: 'with',
  })
  async openPortal(
    @NamedAccount() accountId: string,
    @Body({ schema: newSession }) { read_only, expires_in }: z.output<typeof newSession>,
    @Req() request: FastifyRequest,
  ): Promise<SessionReply> {
    const token = newToken(read_only ? READ_ONLY_TOKEN_PREFIX : PORTAL_TOKEN_PREFIX);
    const { expiresAt } = await this.portalSessions.open(accountId, hashToken(token), expires_in);
    const url = this.links.settingsPage(token, `${request.protocol}://${request.host}`);
    return { url, expires_at: formatTime(expiresAt), read_only };
  }

  @Delete()
  @Route({
    id: 'eraseAccount',
    access: 'platform',
    summary: "Stop an account's deliveries and erase its data",
    status: 204,
  })
  erase(@NamedAccount() accountId: string): Promise<void> {
    return this.removal.eraseAccount(accountId);
  }
}
