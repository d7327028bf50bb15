import { Body, Controller, Delete, Post, Req, Res } from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { z } from 'zod';
import { hashToken, newToken, PORTAL_TOKEN_PREFIX, READ_ONLY_TOKEN_PREFIX } from '../../crypto/tokens.js';
import { ErasureStore } from '../../db/accounts/erasure-store.js';
import { PortalSessionStore } from '../../db/accounts/portal-session-store.js';
import { EventErasureStore } from '../../db/events/event-erasure-store.js';
import { printable, wholeNumber, yesOrNo } from '../../domain/fields.js';
import { formatTime } from '../../domain/time.js';
import type { Actor } from '../../domain/audit.js';
import { ByPlatform, Id, NamedAccount, Route } from '../http/route.js';
import { optionalBody, timeReply } from '../http/schemas.js';
import { Links } from '../links.js';

const newSession = optionalBody({
  read_only: yesOrNo.default(false).describe('The link gets 403 for every change.'),
  actor_name: printable(1, 100).nullish().describe('Whom the link is for, as the audit log will show.'),
  expires_in: wholeNumber(60, 86_400).default(3_600).describe('Seconds.'),
}).meta({ id: 'NewPortalSession' });

const sessionReply = z
  .object({ url: z.url(), expires_at: timeReply, read_only: z.boolean() })
  .meta({ id: 'PortalSession' });
type SessionReply = z.output<typeof sessionReply>;

const nothingErased = z.object({ erased: z.literal(false) }).meta({ id: 'NothingErased' });
type ErasureReply = z.output<typeof nothingErased> | undefined;

const ERASURE = {
  access: 'platform',
  status: 204,
  otherwise: {
    status: 202,
    description: 'Nothing was stored under this id. A late report of it will not be stored either.',
    reply: nothingErased,
  },
} as const;

function answerErasure(reply: FastifyReply, isErased: boolean): ErasureReply {
  if (isErased) return undefined;
  reply.status(ERASURE.otherwise.status);
  return { erased: false };
}

@ApiTags('Platform')
@Controller('v1/platform/accounts/:account_id')
export class AccountsController {
  constructor(
    private readonly portalSessions: PortalSessionStore,
    private readonly erasures: ErasureStore,
    private readonly eventErasures: EventErasureStore,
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
    @Body({ schema: newSession }) { read_only, expires_in, actor_name }: z.output<typeof newSession>,
    @Req() request: FastifyRequest,
    @ByPlatform() actor: Actor,
  ): Promise<SessionReply> {
    const token = newToken(read_only ? READ_ONLY_TOKEN_PREFIX : PORTAL_TOKEN_PREFIX);
    const { expiresAt } = await this.portalSessions.open(
      { accountId, hash: hashToken(token), seconds: expires_in, actorName: actor_name },
      actor,
    );
    const url = this.links.settingsPage(token, `${request.protocol}://${request.host}`);
    return { url, expires_at: formatTime(expiresAt), read_only };
  }

  @Delete('portal-sessions')
  @Route({
    id: 'endPortalSessions',
    access: 'platform',
    summary: "End all of an account's links, at once",
    status: 204,
  })
  endPortalSessions(@NamedAccount() accountId: string, @ByPlatform() actor: Actor): Promise<void> {
    return this.portalSessions.endAll(accountId, actor);
  }

  @Delete('runs/:run_id')
  @Route({ ...ERASURE, id: 'eraseRun', summary: "Erase a run's text, and stop its deliveries" })
  async eraseRun(
    @NamedAccount() accountId: string,
    @Id('run_id', 'run') runId: string,
    @ByPlatform() actor: Actor,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<ErasureReply> {
    return answerErasure(reply, await this.eventErasures.eraseRun(accountId, runId, actor));
  }

  @Delete('events/:event_id')
  @Route({
    ...ERASURE,
    id: 'eraseEvent',
    summary: 'The same for a run, a test or a declared event, by its event id',
  })
  async eraseEvent(
    @NamedAccount() accountId: string,
    @Id('event_id', 'event') id: string,
    @ByPlatform() actor: Actor,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<ErasureReply> {
    return answerErasure(reply, await this.eventErasures.eraseEvent(accountId, id, actor));
  }

  @Delete()
  @Route({ ...ERASURE, id: 'eraseAccount', summary: "Stop an account's deliveries and erase its data" })
  async erase(
    @NamedAccount() accountId: string,
    @ByPlatform() actor: Actor,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<ErasureReply> {
    return answerErasure(reply, await this.erasures.erase(accountId, actor));
  }
}
