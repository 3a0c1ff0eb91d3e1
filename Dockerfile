FROM node:26-bookworm-slim AS build
WORKDIR /source
COPY . .
RUN npm ci --ignore-scripts && npm pack --pack-destination /tmp

FROM node:26-bookworm-slim
RUN apt-get update \
  && apt-get install -y --no-install-recommends redis-server tini \
  && rm -rf /var/lib/apt/lists/* \
  && install -d -o node -g node -m 700 /data
RUN --mount=from=build,source=/tmp,target=/packed \
  npm install --global --ignore-scripts /packed/warrenmq-*.tgz && npm cache clean --force

USER node
# guest still logs in only from inside the container. Set WARREN_DEFAULT_USER and WARREN_DEFAULT_PASS for clients.
# Redis's password is kept in the volume, where `docker exec ... mqctl` finds it under any user id and a read-only root.
ENV WARREN_HOST=0.0.0.0 WARREN_DATA_DIR=/data WARREN_HOME=/data/.warren
VOLUME /data
EXPOSE 5672 15672
HEALTHCHECK --interval=10s --start-period=60s \
  CMD ["node", "-e", "fetch('http://127.0.0.1:15672/health/ready').then((reply) => process.exit(reply.ok ? 0 : 1))"]
ENTRYPOINT ["tini", "--", "warren"]
