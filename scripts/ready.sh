#!/bin/sh
# Installs and builds whatever is missing or out of date, so that a command works in a bare clone.
set -eu

# outdated PRODUCT SOURCE...
outdated() {
  product=$1
  shift
  [ ! -e "$product" ] || [ -n "$(find "$@" -newer "$product" | head -n 1)" ]
}

if outdated node_modules/.package-lock.json package-lock.json; then
  echo 'Installing packages…'
  npm ci --include=dev --ignore-scripts --loglevel=error
fi
if outdated dist/.built src portal package-lock.json tsconfig.json; then
  echo 'Building…'
  npm run --silent build
fi
