import type { Receiver, Stats } from '../api.js';

/** What each dialog that acts on a receiver is given. */
export interface ReceiverDialogProps {
  receiver: Receiver;
  stats: Stats | undefined;
  onClose: () => void;
}
