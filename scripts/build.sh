#!/bin/sh
# Compiles the service into dist/, with the receiver's types, the workflow bundle and the settings page.
# `npm run typecheck` checks types.
set -eu
rm -rf dist
tsc -p tsconfig.build.json --noCheck --noResolve
tsc --ignoreConfig src/receiver/index.ts --noCheck --declaration --emitDeclarationOnly --outDir dist/receiver
node --no-deprecation dist/temporal/build-bundle.js
vite build portal --logLevel warn
chmod +x dist/cli/main.js
touch dist/.built
