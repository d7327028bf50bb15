# The service with its PostgreSQL and Temporal, on one machine. Secrets come from .env: see .env.example.
name: olesa-webhooks

x-logging: &logging
  driver: json-file
  options: { max-size: 20m, max-file: '5' }

x-temporal-job: &temporal-job
  logging: *logging
  image: temporalio/admin-tools:1.31.0
  entrypoint: [/bin/sh]
  restart: 'no'
  volumes:
    - ./deploy:/deploy:ro

services:
  webhooks:
    build: .
    init: true
    restart: unless-stopped
    logging: *logging
    # Sends under way get about 30 seconds to finish.
    stop_grace_period: 45s
    cap_drop: [ALL]
    security_opt: ['no-new-privileges:true']
    depends_on:
      postgres: { condition: service_healthy }
      temporal-namespace: { condition: service_completed_successfully }
    ports:
      - '127.0.0.1:${PORT:-8080}:8080'
    # All of .env, so that the service sees a misspelt name and stops. What `environment` names takes precedence.
    env_file:
      - { path: .env, required: false }
    environment:
      # Other containers' passwords are blanked.
      POSTGRES_PASSWORD: ''
      TEMPORAL_DB_PASSWORD: ''
      # Fixed, whatever .env says. The database is on Compose's own network, and has no certificate.
      DATABASE_URL: postgres://olesa:${SERVICE_DB_PASSWORD:?see .env.example}@postgres:5432/olesa?sslmode=disable
      OLESA_DATABASE_DIRECT_URL: ''
      OLESA_UNSAFE_ALLOW_LOOPBACK: 'false'
      HOST: 0.0.0.0
      PORT: '8080'
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_API_KEY: ''
      TEMPORAL_TLS: 'false'
      # Named one by one, so that they may also come from the shell or from --env-file.
      TEMPORAL_NAMESPACE: ${TEMPORAL_NAMESPACE:-default}
      OLESA_PLATFORM_TOKEN: ${OLESA_PLATFORM_TOKEN:?see .env.example}
      OLESA_ENCRYPTION_KEYS: ${OLESA_ENCRYPTION_KEYS:?see .env.example}
      OLESA_OPERATOR_TOKEN: ${OLESA_OPERATOR_TOKEN:-}
      OLESA_TASK_QUEUE: ${OLESA_TASK_QUEUE:-}
      OLESA_PUBLIC_URL: ${OLESA_PUBLIC_URL:-http://127.0.0.1:${PORT:-8080}}
      OLESA_TEMPORAL_UI_URL: ${OLESA_TEMPORAL_UI_URL:-http://127.0.0.1:${TEMPORAL_UI_PORT:-8233}}
      OLESA_RETRY_INITIAL_MS: ${OLESA_RETRY_INITIAL_MS:-}
      OLESA_RETRY_MAX_ATTEMPTS: ${OLESA_RETRY_MAX_ATTEMPTS:-}
      OLESA_FIRST_ATTEMPT: ${OLESA_FIRST_ATTEMPT:-}
      OLESA_SEND_TIMEOUT_MS: ${OLESA_SEND_TIMEOUT_MS:-}
      OLESA_MAX_SENDS_PER_RECEIVER: ${OLESA_MAX_SENDS_PER_RECEIVER:-}
      OLESA_MAX_SENDS_PER_ACCOUNT: ${OLESA_MAX_SENDS_PER_ACCOUNT:-}
      OLESA_MAX_SENDS: ${OLESA_MAX_SENDS:-}
      OLESA_LOG_LEVEL: ${OLESA_LOG_LEVEL:-}
      OLESA_FRAME_ANCESTORS: ${OLESA_FRAME_ANCESTORS:-}
      OLESA_DNS_SERVERS: ${OLESA_DNS_SERVERS:-}
      OLESA_BLOCKED_CIDRS: ${OLESA_BLOCKED_CIDRS:-}
      OLESA_EGRESS_PROXY: ${OLESA_EGRESS_PROXY:-}
      OLESA_EGRESS_IPS: ${OLESA_EGRESS_IPS:-}
      OTEL_EXPORTER_OTLP_ENDPOINT: ${OTEL_EXPORTER_OTLP_ENDPOINT:-}
      OLESA_RETENTION_DAYS: ${OLESA_RETENTION_DAYS:-}

  postgres:
    image: postgres:17.10-bookworm
    command: [postgres, -c, max_connections=300]
    restart: unless-stopped
    logging: *logging
    stop_grace_period: 60s
    shm_size: 256mb
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?see .env.example}
      SERVICE_DB_PASSWORD: ${SERVICE_DB_PASSWORD:?see .env.example}
      TEMPORAL_DB_PASSWORD: ${TEMPORAL_DB_PASSWORD:?see .env.example}
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./deploy/create-databases.sql:/docker-entrypoint-initdb.d/create-databases.sql:ro
    healthcheck:
      # Over TCP, which stays closed until the databases have been created.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=postgres]
      interval: 5s
      timeout: 5s
      start_period: 60s

  temporal-schema:
    <<: *temporal-job
    command: [/deploy/temporal-schema.sh]
    depends_on:
      postgres: { condition: service_healthy }
    environment:
      SQL_PASSWORD: ${TEMPORAL_DB_PASSWORD:?see .env.example}

  temporal:
    image: temporalio/server:1.31.0
    restart: unless-stopped
    logging: *logging
    depends_on:
      temporal-schema: { condition: service_completed_successfully }
    environment:
      DB: postgres12
      DB_PORT: '5432'
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: temporal
      POSTGRES_PWD: ${TEMPORAL_DB_PASSWORD:?see .env.example}
      BIND_ON_IP: 0.0.0.0
      # Fixed for good on the first start. A volume that was made with another number keeps it.
      NUM_HISTORY_SHARDS: ${TEMPORAL_HISTORY_SHARDS:-128}
      DYNAMIC_CONFIG_FILE_PATH: /etc/temporal/config/dynamicconfig/olesa.yaml
    volumes:
      - ./deploy/temporal-dynamic-config.yaml:/etc/temporal/config/dynamicconfig/olesa.yaml:ro
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, '7233']
      interval: 5s
      timeout: 5s
      start_period: 120s

  temporal-namespace:
    <<: *temporal-job
    command: [/deploy/temporal-namespace.sh]
    depends_on:
      temporal: { condition: service_healthy }
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_NAMESPACE: ${TEMPORAL_NAMESPACE:-default}

  temporal-ui:
    image: temporalio/ui:2.49.1
    restart: unless-stopped
    logging: *logging
    depends_on:
      temporal: { condition: service_healthy }
    # It has no login, and can cancel any delivery.
    ports:
      - '127.0.0.1:${TEMPORAL_UI_PORT:-8233}:8080'
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_DEFAULT_NAMESPACE: ${TEMPORAL_NAMESPACE:-default}
      # It is served over http, where Safari drops a secure cookie even on loopback.
      TEMPORAL_CSRF_COOKIE_INSECURE: 'true'
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, '8080']
      interval: 10s
      timeout: 5s
      start_period: 30s

volumes:
  postgres:
