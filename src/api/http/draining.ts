import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import type { FastifyInstance } from 'fastify';

/** When the server closes, each connection stays open until its replies have been sent, and is then closed. */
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

  // `server.close()` calls this. Node's own version cuts off a reply that is still in the socket's buffer. It also
  // keeps a connection open that has sent nothing, or only some of its headers.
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
