#!/bin/sh
# Compiles the receiver's package, and then the service into dist/, with the workflow bundle and the settings page.
# `npm run typecheck` checks types.
set -eu
receiver=packages/receiver
rm -rf dist $receiver/dist

tsc -p $receiver --noCheck --declaration
tsc --ignoreConfig $receiver/src/index.ts $receiver/src/testing.ts $receiver/src/web.ts \
  --noCheck --declaration --target es2023 --module commonjs --outDir $receiver/dist/cjs
echo '{ "type": "commonjs" }' >$receiver/dist/cjs/package.json

tsc -p tsconfig.build.json --noCheck --noResolve
node --no-deprecation dist/temporal/build-bundle.js
# Under any other NODE_ENV, the pages would name their source files.
NODE_ENV=production vite build portal --logLevel warn
chmod +x dist/cli/main.js $receiver/dist/cli/main.js
touch dist/.built
