#!/bin/sh
# Brings Temporal's two databases up to this image's schema. Runs before every start of the server.
set -eu

# migrate DATABASE SCHEMA
migrate() {
  tool="temporal-sql-tool --plugin postgres12 --ep ${SQL_HOST:-postgres} -p ${SQL_PORT:-5432} -u ${SQL_USER:-temporal} --db $1"
  $tool setup-schema -v 0.0
  $tool update-schema -d "${SCHEMA:-/etc/temporal/schema}/postgresql/v12/$2/versioned"
}

migrate temporal temporal
migrate temporal_visibility visibility
