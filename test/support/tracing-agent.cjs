// What an operator's `NODE_OPTIONS=--require` loads: OpenTelemetry's SDK, with its instrumentation of HTTP.
const { HttpInstrumentation } = require('@opentelemetry/instrumentation-http');
const { NodeSDK } = require('@opentelemetry/sdk-node');

new NodeSDK({
  instrumentations: [new HttpInstrumentation()],
  metricReaders: [],
  resourceDetectors: [],
}).start();
require('node:https');
require('node:http').get(`${process.env.OTEL_EXPORTER_OTLP_ENDPOINT}/agent-check`, (reply) => reply.resume());
