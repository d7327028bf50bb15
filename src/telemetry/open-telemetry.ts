import { setTimeout } from 'node:timers/promises';
import {
  defaultTextMapGetter,
  defaultTextMapSetter,
  ROOT_CONTEXT,
  SpanKind,
  SpanStatusCode,
  trace,
} from '@opentelemetry/api';
import { OTLPTraceExporter as GrpcExporter } from '@opentelemetry/exporter-trace-otlp-grpc';
import { OTLPTraceExporter as JsonExporter } from '@opentelemetry/exporter-trace-otlp-http';
import { OTLPTraceExporter as ProtobufExporter } from '@opentelemetry/exporter-trace-otlp-proto';
import { core, NodeSDK, type NodeSDKConfiguration, resources } from '@opentelemetry/sdk-node';
import type { Logger } from './logger.js';
import type { Tracing } from './tracing.js';
import { Trouble } from './trouble.js';
import { VERSION } from './version.js';

/** A dead collector must not hold up a stop. */
const FLUSH_MS = 2_000;

/** The SDK's default exporter would not report its failures. */
function exporterFor(protocol: string, log: Logger): NodeSDKConfiguration['traceExporter'] {
  const exporter = new ({ grpc: GrpcExporter, 'http/json': JsonExporter }[protocol] ?? ProtobufExporter)();
  const trouble = new Trouble(log, {
    found: `Traces cannot be exported by ${protocol}. Check OTEL_EXPORTER_OTLP_ENDPOINT; a collector's port 4317 needs OTEL_EXPORTER_OTLP_PROTOCOL=grpc.`,
    mended: 'Traces are exported again',
  });
  return {
    export: (spans, done) =>
      exporter.export(spans, (result) => {
        if (result.code === core.ExportResultCode.SUCCESS) trouble.mended();
        else trouble.found({ err: result.error });
        done(result);
      }),
    shutdown: () => exporter.shutdown(),
  };
}

/**
 * Starts tracing as the `OTEL_*` variables say. Nothing is instrumented automatically, so no span holds a URL or a
 * query, and no trace header goes to a receiver. Parent spans are passed explicitly, because a delivery's parent is
 * read from the database.
 */
export function startTracing(protocol: string, log: Logger): Tracing {
  const sdk = new NodeSDK({
    resource: resources
      .defaultResource()
      .merge(
        resources.resourceFromAttributes({ 'service.name': 'olesa-webhooks', 'service.version': VERSION }),
      ),
    traceExporter: exporterFor(protocol, log),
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
