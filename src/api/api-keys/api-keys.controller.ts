import { Body, Controller, Delete, Get, Post, Query } from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import { z } from 'zod';
import { API_KEY_PREFIX, hashToken, newToken } from '../../crypto/tokens.js';
import { ApiKeyStore } from '../../db/accounts/api-key-store.js';
import type { ApiKey } from '../../db/entities.js';
import type { PageRequest } from '../../db/paging.js';
import { NOT_AN_OBJECT, printable } from '../../domain/fields.js';
import { formatTime } from '../../domain/time.js';
import type { Actor } from '../../domain/audit.js';
import { ByPlatform, Id, NamedAccount, Route } from '../http/route.js';
import { pageParameters, type PageReply, pageReply, presentPage, timeReply } from '../http/schemas.js';

const SCOPES_MESSAGE = 'Give a list of at most 100 scope names, such as ["agents"].';

const HASH_MESSAGE = "Give the key's SHA-256 as 64 hex digits.";

const newKey = z
  .strictObject(
    {
      // Check the length first, so that a huge list gets one error instead of an error for each item.
      scopes: z
        .array(z.unknown().meta({ type: 'string', minLength: 1, maxLength: 128 }), SCOPES_MESSAGE)
        .max(100, SCOPES_MESSAGE)
        .pipe(z.array(z.string(SCOPES_MESSAGE).trim().pipe(printable(1, 128)))),
      name: printable(0, 256).nullish(),
      key_sha256: z
        .string(HASH_MESSAGE)
        .trim()
        .regex(/^[\da-fA-F]{64}$/, HASH_MESSAGE)
        .nullish()
        .describe('Registers a key that the customer already has.'),
      key: z.null('To register a key that exists, give its hash as key_sha256.').optional(),
    },
    NOT_AN_OBJECT,
  )
  .meta({ id: 'NewApiKey' });
type NewKey = z.output<typeof newKey>;

const keyReply = z
  .object({
    id: z.uuid(),
    name: z.string().nullable(),
    scopes: z.array(z.string()),
    created_at: timeReply,
    revoked_at: timeReply.nullable(),
  })
  .meta({ id: 'ApiKey' });
type KeyReply = z.output<typeof keyReply>;

const issuedReply = keyReply
  .extend({
    key: z.string().optional().describe('Shown only this once. Absent with key_sha256.'),
  })
  .meta({ id: 'IssuedApiKey' });
type IssuedReply = z.output<typeof issuedReply>;

function presentKey({ id, name, scopes, createdAt, revokedAt }: ApiKey): KeyReply {
  return { id, name, scopes, created_at: formatTime(createdAt), revoked_at: formatTime(revokedAt) };
}

@ApiTags('Platform')
@Controller('v1/platform/accounts/:account_id/api-keys')
export class ApiKeysController {
  constructor(private readonly apiKeys: ApiKeyStore) {}

  @Post()
  @Route({
    id: 'createApiKey',
    access: 'platform',
    summary: 'Issue or register an API key',
    status: 201,
    reply: issuedReply,
    idempotency: 'with',
    errors: ['already_exists'],
  })
  async issue(
    @NamedAccount() accountId: string,
    @Body({ schema: newKey }) body: NewKey,
    @ByPlatform() actor: Actor,
  ): Promise<IssuedReply> {
    const { scopes, name = null, key_sha256 } = body;
    if (key_sha256) {
      const keyHash = Buffer.from(key_sha256, 'hex');
      return presentKey(await this.apiKeys.create({ accountId, keyHash, scopes, name }, actor));
    }
    const key = newToken(API_KEY_PREFIX);
    const stored = await this.apiKeys.create({ accountId, keyHash: hashToken(key), scopes, name }, actor);
    return { ...presentKey(stored), key };
  }

  @Get()
  @Route({
    id: 'listApiKeys',
    access: 'platform',
    summary: "List an account's API keys",
    reply: pageReply(keyReply),
  })
  async list(
    @NamedAccount() accountId: string,
    @Query({ schema: z.strictObject(pageParameters) }) page: PageRequest,
  ): Promise<PageReply<KeyReply>> {
    return presentPage(await this.apiKeys.list(accountId, page), presentKey);
  }

  @Delete(':id')
  @Route({ id: 'revokeApiKey', access: 'platform', summary: 'Revoke an API key, at once', status: 204 })
  revoke(
    @NamedAccount() accountId: string,
    @Id('id', 'API key') id: string,
    @ByPlatform() actor: Actor,
  ): Promise<void> {
    return this.apiKeys.revoke(accountId, id, actor);
  }
}
