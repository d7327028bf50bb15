/** The service's whole interface to tracing. OpenTelemetry itself is loaded only when tracing is on. */

export interface Span {
  /** Identifies this span as a parent, in this process or in another. */
  traceparent?: string;
  /** As in logs, attributes must never hold secrets. */
  end: (attributes: Record<string, string | number | null | undefined>, hasFailed: boolean) => void;
}

export interface Tracing {
  /** `startedAt` is Unix milliseconds, and by default now. */
  begin: (name: string, kind: 'server' | 'client', parent: string | null, startedAt?: number) => Span;
  /** Exports the remaining spans. */
  close: () => Promise<void>;
}

const NO_SPAN: Span = { end: () => undefined };

export const NO_TRACING: Tracing = { begin: () => NO_SPAN, close: () => Promise.resolve() };
