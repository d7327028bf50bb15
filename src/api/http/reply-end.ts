import type { Socket } from 'node:net';
import type { FastifyReply } from 'fastify';

const unfinished = new WeakMap<Socket, Set<() => void>>();

function unfinishedOn(socket: Socket): Set<() => void> {
  const known = unfinished.get(socket);
  if (known) return known;
  const ends = new Set<() => void>();
  unfinished.set(socket, ends);
  socket.once('close', () => ends.forEach((end) => end()));
  return ends;
}

/**
 * Calls back once, when the reply has been sent or the client has disconnected. The socket is watched too, because Node
 * never closes a pipelined reply that is still queued behind another reply.
 */
export function whenOver({ raw, request }: FastifyReply, callback: () => void): void {
  const { socket } = request.raw;
  if (raw.destroyed || socket.destroyed) {
    callback();
    return;
  }
  const ends = unfinishedOn(socket);
  function end(): void {
    if (ends.delete(end)) callback();
  }
  ends.add(end);
  raw.once('close', end);
}
