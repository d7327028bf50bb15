import type { Socket } from 'node:net';
import { setDeadline } from './freezes.js';

/** Time enough to read what has already arrived. */
const READ_MS = 50;

const CLOSED_BY_SERVER = ['EPIPE', 'ECONNRESET'];

type Done = (error?: NodeJS.ErrnoException | null) => void;

const later =
  (done: Done): Done =>
  (error) =>
    CLOSED_BY_SERVER.includes(error?.code ?? '') ? void setDeadline(() => done(error), READ_MS) : done(error);

/**
 * A server may answer and close before it has read the body. Node destroys a socket at its first failed write, even if
 * the reply is still unread. This delays the write error, so that the status line is read first.
 */
export function readBeforeFailing(socket: Socket): void {
  const [write, writeMany] = [socket._write.bind(socket), socket._writev?.bind(socket)];
  socket._write = (chunk, encoding, done) => write(chunk, encoding, later(done));
  if (writeMany) socket._writev = (chunks, done) => writeMany(chunks, later(done));
}
