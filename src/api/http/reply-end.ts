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
 * Calls back once, when the reply has gone or the caller has. The connection is watched too, since Node never closes
 * a reply that was still in line behind another on it.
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
