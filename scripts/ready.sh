#!/bin/sh
# Installs and builds whatever is missing or out of date, so that a command works in a bare clone.
# It prints only to standard error, since `npm pack` runs it and names the tarball on standard output.
set -eu
exec >&2

# outdated PRODUCT SOURCE...
outdated() {
  product=$1
  shift
  [ ! -e "$product" ] || [ -n "$(find "$@" -newer "$product" | head -n 1)" ]
}

needs_build() {
  outdated dist/.built src packages/receiver/src portal examples/verify docs/customers*.md scripts package-lock.json tsconfig.json
}

if outdated node_modules/.package-lock.json package-lock.json || { needs_build && [ ! -e node_modules/.bin/tsc ]; }; then
  echo 'Installing packages…'
  # `npm install --global` and `npm pack --dry-run` pass their flags down in the environment.
  npm ci --include=dev --ignore-scripts --loglevel=error --no-global --no-dry-run
fi
if needs_build; then
  echo 'Building…'
  npm run --silent build
fi
