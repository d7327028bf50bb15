import { Controller, Get, Res } from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { Route } from '../http/route.js';
import { Readiness, type ReadinessReply, readinessReply } from './readiness.js';

@ApiTags('Operations')
@Controller()
export class HealthController {
  constructor(private readonly readiness: Readiness) {}

  @Get('healthz')
  @Route({ access: 'public', summary: 'The process is alive' })
  alive(): { status: 'ok' } {
    return { status: 'ok' };
  }

  @Get('readyz')
  @Route({ access: 'public', summary: 'Each dependency’s state; 503 when not ready', reply: readinessReply })
  async ready(@Res({ passthrough: true }) reply: FastifyReply): Promise<ReadinessReply> {
    const report = await this.readiness.check();
    if (!report.ready) reply.status(503).header('Retry-After', 5);
    return report;
  }
}
