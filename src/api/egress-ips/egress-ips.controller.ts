import { Controller, Get } from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import { z } from 'zod';
import { Egress } from '../../egress/egress.js';
import { Route } from '../http/route.js';

const egressIpsReply = z
  .object({
    data: z.array(z.string()).describe('Addresses and ranges. Empty if none is published.'),
  })
  .meta({ id: 'EgressIps' });

@ApiTags('Receivers')
@Controller('v1/egress-ips')
export class EgressIpsController {
  constructor(private readonly egress: Egress) {}

  @Get()
  @Route({
    id: 'listEgressIps',
    access: 'public',
    summary: 'List the addresses that requests come from',
    reply: egressIpsReply,
  })
  list(): z.output<typeof egressIpsReply> {
    return { data: this.egress.sourceIps };
  }
}
