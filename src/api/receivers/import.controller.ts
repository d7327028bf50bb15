import { Body, Controller, Post } from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import pMap from 'p-map';
import { z } from 'zod';
import { ImportStore } from '../../db/import-store.js';
import type { NewReceiver } from '../../db/new-receivers.js';
import { anyAccountId, time, uuid } from '../../domain/fields.js';
import { invalidInput, Problem } from '../../domain/problem.js';
import { answerEach, batchOf, batchReply, type BatchReply } from '../http/batch.js';
import { Route } from '../http/route.js';
import { newReceiver, presentReceiver, type ReceiverReply, receiverReply } from './receivers.schemas.js';
import { ReceiversService } from './receivers.service.js';

const LOOK_UPS_AT_ONCE = 64;
const SECRET_MESSAGE = 'Give the whole secret: whsec_ and 16 to 256 printable ASCII characters.';

const importedReceiver = newReceiver
  .extend({
    account_id: anyAccountId,
    id: uuid,
    secret: z.string(SECRET_MESSAGE).regex(/^whsec_[ -~]{16,256}$/, SECRET_MESSAGE),
    created_at: time
      .refine(
        (moment) => moment.getTime() >= 0 && moment.getTime() <= Date.now(),
        'Give a time between 1970 and now.',
      )
      .nullish()
      .describe('Runs that finished earlier are not sent to it. By default now.'),
  })
  .meta({ id: 'ImportedReceiver' });

const batch = batchOf('receivers', importedReceiver).meta({ id: 'ImportBatch' });

@ApiTags('Platform')
@Controller('v1/platform/receivers/import')
export class ImportController {
  constructor(
    private readonly imports: ImportStore,
    private readonly service: ReceiversService,
  ) {}

  @Post()
  @Route({
    id: 'importReceivers',
    access: 'platform',
    summary: 'Import receivers with their ids and secrets; a bad one fails alone',
    reply: batchReply(receiverReply).meta({ id: 'ImportBatchResult' }),
    idempotency: 'after',
  })
  async importReceivers(
    @Body({ schema: batch }) { receivers }: z.output<typeof batch>,
  ): Promise<BatchReply<ReceiverReply>> {
    const prepared = await pMap(receivers, (item) => this.prepare(item), { concurrency: LOOK_UPS_AT_ONCE });
    return answerEach(prepared, async (good) =>
      (await this.imports.import(good)).map((each) =>
        each instanceof Problem ? each : presentReceiver(each),
      ),
    );
  }

  private async prepare(item: unknown): Promise<NewReceiver | Problem> {
    const { data, error } = importedReceiver.safeParse(item);
    if (error) return invalidInput(error.issues);
    try {
      const receiver = await this.service.prepare(data.account_id, data.id, data.secret, data);
      return { ...receiver, createdAt: data.created_at ?? undefined };
    } catch (refusal) {
      if (refusal instanceof Problem) return refusal;
      throw refusal;
    }
  }
}
