/** A grant or an ending that a restored backup would not know of. It holds no secret. */
export type TrailEntry =
  | {
      action: 'api_key.created' | 'api_key.revoked' | 'link.created' | 'run.erased' | 'event.erased';
      account_id: string;
      id: string;
    }
  | {
      action:
        | 'receiver.disabled'
        | 'receiver.secret_rotated'
        | 'receiver.moved'
        | 'receiver.paused'
        | 'receiver.resumed';
      account_id: string;
      id: string;
    }
  | { action: 'links.ended' | 'account.erased'; account_id: string }
  | { action: 'hold.placed' | 'hold.lifted'; account_id: string | null; host: string | null; id: string };

/** Writes an entry to the log, from which an operator does it again after a restore. */
export type Trail = (entry: TrailEntry) => void;
