import { In } from 'typeorm';
import { PLATFORM } from '../domain/audit.js';
import { Problem } from '../domain/problem.js';
import type { Database } from './database.js';
import { AuditEntry, Receiver } from './entities.js';
import { addReceivers, type NewReceiver, roomFor, tooManyReceivers } from './new-receivers.js';

const taken = (): Problem =>
  new Problem('already_exists', "Another account's receiver has this id. Give another.");

const purged = (): Problem =>
  new Problem('receiver_disabled', 'The receiver with this id was disabled, and is not brought back.');

/** Brings in receivers that exist elsewhere, with their ids and secrets. */
export class ImportStore {
  constructor(private readonly db: Database) {}

  /** Answers each in order. One whose id its account has already is left as it stands. */
  import(receivers: NewReceiver[]): Promise<(Receiver | Problem)[]> {
    const ids = In(receivers.map(({ id }) => id));
    return this.db.transaction(async (session) => {
      const { manager, query } = session;
      await query(`SELECT pg_advisory_xact_lock(hashtext('olesa-webhooks'), hashtext('import'))`);
      const room = await roomFor(session, receivers);
      const known = await manager.find(Receiver, {
        where: { id: ids },
        select: { id: true, accountId: true },
      });
      const owners = new Map(known.map(({ id, accountId }) => [id, accountId]));
      const endings = await manager.findBy(AuditEntry, { receiverId: ids, action: 'receiver.disabled' });
      const disabled = new Set(endings.map(({ receiverId }) => receiverId));

      const added: NewReceiver[] = [];
      const refusals = receivers.map((receiver) => {
        const { id, accountId } = receiver;
        if (owners.has(id)) return owners.get(id) === accountId ? undefined : taken();
        if (disabled.has(id)) return purged();
        if (!room.take(accountId)) return tooManyReceivers();
        owners.set(id, accountId);
        added.push(receiver);
        return undefined;
      });
      await addReceivers(session, added, 'receiver.imported', PLATFORM);

      const stored = new Map((await manager.findBy(Receiver, { id: ids })).map((each) => [each.id, each]));
      return receivers.map(({ id }, n) => refusals[n] ?? stored.get(id) ?? purged());
    });
  }
}
