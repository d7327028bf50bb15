import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import type { FastifyInstance } from 'fastify';

/** Makes closing the server end each connection as soon as it has no reply left to send, and no sooner. */
export function drainOnClose(fastify: FastifyInstance): void {
  const { server } = fastify;
  const unsentReplies = new Map<Socket, Set<ServerResponse>>();
  let isClosing = false;

  function closeIfIdle(socket: Socket): void {
    if (unsentReplies.get(socket)?.size === 0) socket.destroy();
  }

  server.on('connection', (socket: Socket) => {
    unsentReplies.set(socket, new Set());
    socket.once('close', () => unsentReplies.delete(socket));
  });
  server.prependListener('request', ({ socket }: IncomingMessage, reply: ServerResponse) => {
    unsentReplies.get(socket)?.add(reply);
    reply.once('close', () => {
      unsentReplies.get(socket)?.delete(reply);
      if (isClosing) closeIfIdle(socket);
    });
  });

  // `server.close()` calls this. Node's own version cuts a reply that is still in the socket's buffer, and keeps a
  // connection that has sent nothing, or only part of a request's head.
  server.closeIdleConnections = () => {
    for (const socket of unsentReplies.keys()) closeIfIdle(socket);
  };

  fastify.addHook('preClose', (done) => {
    isClosing = true;
    done();
  });
  fastify.addHook('onSend', (_request, reply, _payload, done) => {
    if (isClosing) reply.header('Connection', 'close');
    done();
  });
}
