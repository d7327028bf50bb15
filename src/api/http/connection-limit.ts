/** Keeps incoming connections within the process's file descriptors. A process that has none left can abort. */
import type { IncomingMessage, Server, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';

/** Node's own, the connections to Temporal, `LISTEN` and the DNS look-ups of requests. */
const FOR_THE_PROCESS = 128;
/** The idle connections that `egress/connection-pool.ts` keeps, for HTTP and for HTTPS. */
const FOR_IDLE_SENDS = 2 * 512;
/** A send may dial a second address before the first has answered. */
const FOR_EACH_SEND = 2;
/** Feed readers leave this many connections to other requests, or half of all if that is fewer. */
const NOT_FOR_READERS = 1_024;

export interface ConnectionLimits {
  connections: number;
  waitingReaders: number;
  /** The lowest descriptor limit that covers the worst case of everything at once. */
  descriptorsWanted: number;
}

/** Node has already raised its soft limit as far as it can. Windows has none. */
export function descriptorLimit(): number {
  // Otherwise the report looks up the name of every socket's peer.
  Object.assign(process.report, { excludeNetwork: true });
  const { userLimits } = process.report.getReport() as { userLimits?: { open_files?: { soft: unknown } } };
  const limit = userLimits?.open_files?.soft;
  return typeof limit === 'number' ? limit : Infinity;
}

/** Incoming connections get what the rest leaves. Under a low limit they get a quarter, or nothing could be reported. */
export function connectionLimits(descriptors: number, sends: number, poolSize: number): ConnectionLimits {
  const reserved = FOR_THE_PROCESS + poolSize + FOR_EACH_SEND * sends + FOR_IDLE_SENDS;
  const connections = Math.max(descriptors - reserved, Math.floor(descriptors / 4));
  return {
    connections,
    waitingReaders: Math.max(connections - NOT_FOR_READERS, Math.floor(connections / 2)),
    descriptorsWanted: Math.ceil((reserved * 4) / 3),
  };
}

interface Activity {
  /** The socket's count when it was last looked at. */
  bytesRead: number;
  replies: Set<ServerResponse>;
}

/** Otherwise it is the client's turn: to send a request, the rest of one, or to read a reply. */
const awaitsOurReply = ({ replies }: Activity): boolean =>
  [...replies].some((reply) => reply.req.complete && !reply.writableEnded);

/**
 * At the limit, a new connection takes the place of the one whose client has been silent longest, so that idle ones lock
 * nobody out, as they would under `server.maxConnections`. It is turned away only when all are waiting for our replies.
 */
export function limitConnections(server: Server, limit: number): void {
  /** The least recently active comes first. */
  const open = new Map<Socket, Activity>();

  function markActive(socket: Socket, activity: Activity): void {
    activity.bytesRead = socket.bytesRead;
    if (open.delete(socket)) open.set(socket, activity);
  }

  function closeQuietest(): boolean {
    // One that is moved to the end is visited again.
    for (const [socket, activity] of open) {
      if (awaitsOurReply(activity)) continue;
      if (socket.bytesRead > activity.bytesRead) {
        markActive(socket, activity);
        continue;
      }
      open.delete(socket);
      socket.destroy();
      return true;
    }
    return false;
  }

  server.on('connection', (socket: Socket) => {
    if (open.size >= limit && !closeQuietest()) {
      socket.destroy();
      return;
    }
    open.set(socket, { bytesRead: 0, replies: new Set() });
    socket.once('close', () => open.delete(socket));
  });
  server.prependListener('request', ({ socket }: IncomingMessage, reply: ServerResponse) => {
    const activity = open.get(socket);
    if (!activity) return;
    activity.replies.add(reply);
    reply.once('close', () => {
      activity.replies.delete(reply);
      markActive(socket, activity);
    });
  });
}
