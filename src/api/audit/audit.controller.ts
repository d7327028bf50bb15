import { Controller, Get, Query } from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import { z } from 'zod';
import { AuditStore } from '../../db/accounts/audit-store.js';
import type { AuditEntry } from '../../db/entities.js';
import { ACTOR_TYPES, AUDIT_ACTIONS } from '../../domain/audit.js';
import { notFound } from '../../domain/problem.js';
import { formatTime } from '../../domain/time.js';
import { Account, idOf, Route } from '../http/route.js';
import {
  pageParameters,
  type PageReply,
  pageReply,
  parameter,
  presentPage,
  timeReply,
} from '../http/schemas.js';

const auditQuery = z.strictObject({
  // Any string: a malformed id gets the same 404 as an unknown one.
  receiver_id: parameter(z.string("Give one receiver's id.").optional()),
  ...pageParameters,
});

const auditReply = z
  .object({
    at: timeReply,
    action: z.enum(AUDIT_ACTIONS),
    receiver_id: z.guid(),
    actor: z.object({ type: z.enum(ACTOR_TYPES), id: z.string().nullable(), name: z.string().nullable() }),
    fields: z.array(z.string()).describe('What changed, by name.'),
  })
  .meta({ id: 'AuditEntry' });
export type AuditReply = z.output<typeof auditReply>;

function present({ at, action, receiverId, actorType, actorId, shownName, fields }: AuditEntry): AuditReply {
  return {
    at: formatTime(at),
    action,
    receiver_id: receiverId,
    actor: { type: actorType, id: actorId, name: shownName },
    fields,
  };
}

@ApiTags('Receivers')
@Controller('v1/audit-log')
export class AuditController {
  constructor(private readonly audit: AuditStore) {}

  @Get()
  @Route({
    id: 'listAuditEntries',
    access: 'account',
    summary: 'Read who changed which receiver, newest first',
    reply: pageReply(auditReply),
    errors: ['not_found'],
  })
  async list(
    @Account() account: string,
    @Query({ schema: auditQuery }) { receiver_id, ...page }: z.output<typeof auditQuery>,
  ): Promise<PageReply<AuditReply>> {
    const receiverId = receiver_id && idOf(receiver_id, 'receiver');
    if (receiverId && !(await this.audit.knows(account, receiverId))) throw notFound('receiver');
    return presentPage(await this.audit.list(account, receiverId, page), present);
  }
}
