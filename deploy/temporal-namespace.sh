#!/bin/sh
# Ends once TEMPORAL_NAMESPACE is usable, creating it if need be. The server's port opens before it can answer.
set -eu

for _ in $(seq 60); do
  if temporal workflow count --namespace "$TEMPORAL_NAMESPACE"; then exit 0; fi
  temporal operator namespace create --namespace "$TEMPORAL_NAMESPACE" --retention 72h || true
  sleep 2
done

echo "The namespace $TEMPORAL_NAMESPACE did not become usable." >&2
exit 1
