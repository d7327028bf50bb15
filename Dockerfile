# .ci/run reads this major version of Node, and tests on it too. Debian, not Alpine: Temporal's native module needs glibc.
FROM node:26.15.1-trixie-slim AS base
WORKDIR /app

FROM base AS build
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts \
    && chmod -R u=rwX,go=rX package.json LICENSE node_modules dist packages

FROM base
# The native module checks a Temporal server's certificate against the system's authorities, not Node's.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build --chown=root:root /app/package.json /app/LICENSE ./
COPY --from=build --chown=root:root /app/node_modules node_modules
COPY --from=build --chown=root:root /app/dist dist
COPY --from=build --chown=root:root /app/packages packages
ENV NODE_ENV=production HOST=0.0.0.0 PORT=8080
# The user node, by number, as Kubernetes needs for runAsNonRoot.
USER 1000:1000
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
    CMD ["node", "-e", "fetch(`http://127.0.0.1:${process.env.PORT}/readyz`).then((reply) => process.exit(reply.ok ? 0 : 1))"]
CMD ["node", "dist/cli/main.js", "serve"]
