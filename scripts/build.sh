#!/bin/sh
# Compiles the service into dist/, with the workflow bundle that workers load. `npm run typecheck` checks types.
set -eu
rm -rf dist
tsc -p tsconfig.build.json --noCheck --noResolve
node dist/temporal/build-bundle.js
chmod +x dist/cli/main.js
touch dist/.built
