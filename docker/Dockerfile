# From the root of the repository: docker build -f docker/Dockerfile -t penstock .
ARG NODE_IMAGE=node:20-slim

FROM ${NODE_IMAGE} AS build
WORKDIR /build
COPY package.json package-lock.json ./
RUN npm ci --include=dev --ignore-scripts --no-audit --no-fund
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts --no-audit --no-fund

FROM ${NODE_IMAGE}
WORKDIR /opt/penstock
COPY --from=build /build/node_modules node_modules
COPY --from=build /build/dist dist
COPY package.json docker/healthcheck.mjs ./
RUN chmod +x dist/cli/main.js && ln -s /opt/penstock/dist/cli/main.js /usr/local/bin/penstock
RUN install -d -o 1000 -g 1000 /var/lib/penstock/spill
ENV NODE_ENV=production CONNECT_REST_HOST_NAME=0.0.0.0 CONNECT_SPILL_DIR=/var/lib/penstock/spill
# By number, so that Kubernetes can tell that it is not root.
USER 1000:1000
VOLUME /var/lib/penstock/spill
EXPOSE 8083
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s CMD ["node", "/opt/penstock/healthcheck.mjs"]
ENTRYPOINT ["penstock"]
CMD ["worker"]
