import { Controller, Get, Query } from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import { z } from 'zod';
import { AuditStore } from '../../db/audit/audit-store.js';
import type { AuditEntry } from '../../db/entities.js';
import { ACCOUNT_ACTIONS, ACTOR_TYPES, AUDIT_ACTIONS } from '../../domain/audit.js';
import { anyAccountId, IS_PERIOD, oneOf } from '../../domain/fields.js';
import { notFound } from '../../domain/problem.js';
import { formatTime } from '../../domain/time.js';
import { Account, idOf, Route } from '../http/route.js';
import {
  pageParameters,
  type PageReply,
  pageReply,
  parameter,
  presentPage,
  timeParameter,
  timeReply,
} from '../http/schemas.js';

const accountQuery = z.strictObject({
  // Accept any string, so that a malformed id gets the same 404 as an unknown id.
  receiver_id: parameter(z.string("Give one receiver's id.").optional()),
  ...pageParameters,
});

const platformQuery = z
  .strictObject({
    account_id: parameter(anyAccountId.optional()),
    action: parameter(oneOf(AUDIT_ACTIONS).optional()),
    since: timeParameter,
    until: timeParameter,
    ...pageParameters,
  })
  .check(IS_PERIOD);

const accountEntry = z
  .object({
    at: timeReply,
    action: z.enum(ACCOUNT_ACTIONS),
    subject_id: z.string().nullable().describe('The id or name of what was changed.'),
    receiver_id: z.guid().nullable(),
    actor: z.object({ type: z.enum(ACTOR_TYPES), id: z.string().nullable(), name: z.string().nullable() }),
    fields: z.array(z.string()).describe('What changed, by name.'),
  })
  .meta({ id: 'AuditEntry' });
export type AuditReply = z.output<typeof accountEntry>;

const platformEntry = accountEntry
  .extend({
    action: z.enum(AUDIT_ACTIONS),
    account_id: z.string().nullable(),
    host: z.string().nullable().describe("A hold's."),
    reason: z.string().nullable().describe("A hold's."),
  })
  .meta({ id: 'PlatformAuditEntry' });
export type PlatformAuditReply = z.output<typeof platformEntry>;

function presentToPlatform(entry: AuditEntry): PlatformAuditReply {
  return {
    at: formatTime(entry.at),
    action: entry.action,
    account_id: entry.accountId,
    subject_id: entry.subjectId ?? entry.receiverId,
    receiver_id: entry.receiverId,
    actor: { type: entry.actorType, id: entry.actorId, name: entry.shownName },
    fields: entry.fields,
    host: entry.host,
    reason: entry.reason,
  };
}

/** A customer sees that the platform made a change, but not which person made it or why. */
function presentToAccount(entry: AuditEntry): AuditReply {
  const { at, action, subject_id, receiver_id, actor, fields } = presentToPlatform(entry);
  const shown = actor.type === 'platform' ? { type: actor.type, id: null, name: null } : actor;
  return { at, action: action as AuditReply['action'], subject_id, receiver_id, actor: shown, fields };
}

@Controller('v1')
export class AuditController {
  constructor(private readonly audit: AuditStore) {}

  @Get('audit-log')
  @ApiTags('Receivers')
  @Route({
    id: 'listAuditEntries',
    access: 'account',
    summary: "Read who changed the account's receivers, redelivered or held it, newest first",
    reply: pageReply(accountEntry),
    errors: ['not_found'],
  })
  async list(
    @Account() account: string,
    @Query({ schema: accountQuery }) { receiver_id, ...page }: z.output<typeof accountQuery>,
  ): Promise<PageReply<AuditReply>> {
    const receiverId = receiver_id && idOf(receiver_id, 'receiver');
    if (receiverId && !(await this.audit.knows(account, receiverId))) throw notFound('receiver');
    return presentPage(await this.audit.list(account, receiverId, page), presentToAccount);
  }

  @Get('platform/audit-log')
  @ApiTags('Operations')
  @Route({
    id: 'listAllAuditEntries',
    access: 'operator',
    summary: 'Read who changed what, in all accounts, newest first',
    reply: pageReply(platformEntry),
  })
  async listAll(
    @Query({ schema: platformQuery })
    { account_id, action, since, until, ...page }: z.output<typeof platformQuery>,
  ): Promise<PageReply<PlatformAuditReply>> {
    const filter = { accountId: account_id, action, since, until };
    return presentPage(await this.audit.listAll(filter, page), presentToPlatform);
  }
}
