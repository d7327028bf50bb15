import type { ClientHttp2Session, IncomingHttpHeaders, ServerHttp2Stream } from 'node:http2';

/** Passes one gRPC call on to `upstream`, and its reply and trailers back. */
export function relay(stream: ServerHttp2Stream, headers: IncomingHttpHeaders, upstream: ClientHttp2Session) {
  const call = stream.pipe(upstream.request({ ...headers, ':scheme': 'http' }));
  let trailers = {};
  call.on('error', () => stream.destroy()).on('trailers', (received) => (trailers = received));
  call.on('response', (reply) => {
    if (stream.destroyed) return;
    const isBare = 'grpc-status' in reply;
    stream.respond(reply, { endStream: isBare, waitForTrailers: !isBare });
    if (!isBare) call.pipe(stream.on('wantTrailers', () => stream.sendTrailers(trailers)));
  });
}
