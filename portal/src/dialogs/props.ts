import type { Receiver } from '../api.js';

/** What each dialog that acts on a receiver is given. */
export interface ReceiverDialogProps {
  receiver: Receiver;
  onClose: () => void;
}
