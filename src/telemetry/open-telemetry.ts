import { setTimeout } from 'node:timers/promises';
import {
  defaultTextMapGetter,
  defaultTextMapSetter,
  ROOT_CONTEXT,
  SpanKind,
  SpanStatusCode,
  trace,
} from '@opentelemetry/api';
import { core, NodeSDK, resources } from '@opentelemetry/sdk-node';
import type { Tracing } from './tracing.js';
import { VERSION } from './version.js';

/** A dead collector must not hold up a stop. */
const FLUSH_MS = 2_000;

/**
 * Traces as the `OTEL_*` variables say. Nothing is instrumented automatically, so no span holds a URL or a query, and
 * no header goes to a receiver. Parents are passed by hand, since a delivery's is read from the database.
 */
export function startTracing(): Tracing {
  const sdk = new NodeSDK({
    resource: resources
      .defaultResource()
      .merge(
        resources.resourceFromAttributes({ 'service.name': 'olesa-webhooks', 'service.version': VERSION }),
      ),
    metricReaders: [],
    logRecordProcessors: [],
  });
  sdk.start();
  const [tracer, propagator] = [
    trace.getTracer('olesa-webhooks', VERSION),
    new core.W3CTraceContextPropagator(),
  ];

  return {
    begin(name, kind, parent, startTime) {
      const context = propagator.extract(ROOT_CONTEXT, { traceparent: parent }, defaultTextMapGetter);
      const span = tracer.startSpan(
        name,
        { kind: kind === 'server' ? SpanKind.SERVER : SpanKind.CLIENT, startTime },
        context,
      );
      const carrier: { traceparent?: string } = {};
      propagator.inject(trace.setSpan(ROOT_CONTEXT, span), carrier, defaultTextMapSetter);
      return {
        ...carrier,
        end(attributes, hasFailed) {
          for (const [key, value] of Object.entries(attributes))
            if (value != null) span.setAttribute(key, value);
          if (hasFailed) span.setStatus({ code: SpanStatusCode.ERROR });
          span.end();
        },
      };
    },
    close: () => Promise.race([sdk.shutdown().catch(() => undefined), setTimeout(FLUSH_MS)]),
  };
}
