import { randomUUID } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import { Keyring } from '../../crypto/keyring.js';
import { newSecret } from '../../crypto/signature.js';
import { ReceiverStore } from '../../db/receiver-store.js';
import { invalid } from '../../domain/problem.js';
import { formatTime } from '../../domain/time.js';
import { URL_PROBLEMS } from '../../domain/url-problems.js';
import { Egress } from '../../egress/egress.js';
import {
  type ConnectedReply,
  type NewReceiver,
  presentReceiver,
  type ReceiverPatch,
  type ReceiverReply,
  type RotatedReply,
  type Rotation,
} from './receivers.schemas.js';

/** The changes to a receiver that involve its URL or its secret. */
@Injectable()
export class ReceiversService {
  constructor(
    private readonly receivers: ReceiverStore,
    private readonly egress: Egress,
    private readonly keyring: Keyring,
  ) {}

  async connect(accountId: string, request: NewReceiver): Promise<ConnectedReply> {
    const id = randomUUID();
    const secret = newSecret();
    const receiver = await this.receivers.create({
      id,
      accountId,
      url: await this.vet(request.url),
      description: request.description,
      eventTypes: request.event_types,
      sealedSecret: this.keyring.seal(secret, id),
    });
    return { ...presentReceiver(receiver), secret };
  }

  async update(accountId: string, id: string, patch: ReceiverPatch): Promise<ReceiverReply> {
    const receiver = await this.receivers.getActive(accountId, id);
    const url = patch.url === undefined ? undefined : await this.vet(patch.url);
    const changes = { url, description: patch.description, eventTypes: patch.event_types };
    return presentReceiver(await this.receivers.update(receiver, changes));
  }

  async rotateSecret(accountId: string, id: string, { grace_seconds }: Rotation): Promise<RotatedReply> {
    const receiver = await this.receivers.get(accountId, id);
    const secret = newSecret();
    const rotated = await this.receivers.rotateSecret(receiver, this.keyring.seal(secret, id), grace_seconds);
    return { secret, grace_ends_at: formatTime(rotated.graceEndsAt) };
  }

  private async vet(url: string): Promise<string> {
    const verdict = await this.egress.vetUrl(url);
    if ('problem' in verdict)
      throw invalid({ field: 'url', message: URL_PROBLEMS[verdict.problem], reason: verdict.problem });
    return verdict.url;
  }
}
