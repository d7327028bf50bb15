/** All that the service knows of tracing. OpenTelemetry itself is loaded only when it is on. */

export interface Span {
  /** What a child takes as its parent, here or in another process. */
  traceparent?: string;
  /** Attributes keep the same secrets as logs. */
  end: (attributes: Record<string, string | number | null | undefined>, hasFailed: boolean) => void;
}

export interface Tracing {
  /** `startedAt` is Unix milliseconds, and by default now. */
  begin: (name: string, kind: 'server' | 'client', parent: string | null, startedAt?: number) => Span;
  /** Sends what is left. */
  close: () => Promise<void>;
}

const NO_SPAN: Span = { end: () => undefined };

export const NO_TRACING: Tracing = { begin: () => NO_SPAN, close: () => Promise.resolve() };
