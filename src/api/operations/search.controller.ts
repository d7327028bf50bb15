import { Body, Controller, Post } from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import { z } from 'zod';
import { SearchStore } from '../../db/search-store.js';
import { anyAccountId, host, NOT_AN_OBJECT } from '../../domain/fields.js';
import { termsIn } from '../../domain/pasted.js';
import { Route } from '../http/route.js';

const TEXT_MESSAGE = 'Give the text to search, of up to 10,000 characters.';

const searchRequest = z
  .strictObject({ text: z.string(TEXT_MESSAGE).max(10_000, TEXT_MESSAGE) }, NOT_AN_OBJECT)
  .meta({ id: 'Search' });

const foundReply = z
  .object({
    events: z
      .array(z.object({ event_id: z.uuid(), run_id: z.guid().nullable(), account_id: z.string() }))
      .describe("Found by a run's, an event's or a delivery's id."),
    receivers: z.array(z.object({ id: z.guid(), account_id: z.string(), host: z.string() })),
    accounts: z.array(z.string()),
    hosts: z.array(z.string()).describe('Each has a hold, or a receiver at it or at a subdomain.'),
  })
  .meta({ id: 'SearchResult' });
export type FoundReply = z.output<typeof foundReply>;

const validOf = (schema: z.ZodType<string>, texts: string[]): string[] => [
  ...new Set(texts.flatMap((text) => schema.safeParse(text).data ?? [])),
];

/** The search is a POST, because pasted text may hold a secret, and proxies log URLs. */
@ApiTags('Operations')
@Controller('v1/platform/search')
export class SearchController {
  constructor(private readonly store: SearchStore) {}

  @Post()
  @Route({
    id: 'search',
    access: 'operator',
    isUnaudited: true,
    summary: 'Look up every id, account and host in a text',
    reply: foundReply,
  })
  search(@Body({ schema: searchRequest }) { text }: z.output<typeof searchRequest>): Promise<FoundReply> {
    const { ids, words, hosts } = termsIn(text);
    return this.store.find({ ids, accountIds: validOf(anyAccountId, words), hosts: validOf(host, hosts) });
  }
}
