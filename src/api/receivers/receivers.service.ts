import { randomUUID } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import { Keyring } from '../../crypto/keyring.js';
import { newSecret } from '../../crypto/signature.js';
import { Stores } from '../../db/stores.js';
import { invalid } from '../../domain/problem.js';
import { Egress } from '../../egress/egress.js';
import { type ConnectedReply, type NewReceiver, presentReceiver } from './receivers.schemas.js';

/** The changes to a receiver that involve its URL or its secret. */
@Injectable()
export class ReceiversService {
  constructor(
    private readonly stores: Stores,
    private readonly egress: Egress,
    private readonly keyring: Keyring,
  ) {}

  async connect(accountId: string, request: NewReceiver): Promise<ConnectedReply> {
    const id = randomUUID();
    const secret = newSecret();
    const receiver = await this.stores.receivers.create({
      id,
      accountId,
      url: await this.vet(request.url),
      sealedSecret: this.keyring.seal(secret, id),
    });
    return { ...presentReceiver(receiver), secret };
  }

  private async vet(url: string): Promise<string> {
    const verdict = await this.egress.vetUrl(url);
    if ('problem' in verdict) throw invalid({ field: 'url', message: verdict.problem });
    return verdict.url;
  }
}
