# Claude Code on top of BASE_IMAGE, which must have glibc.
ARG NODE_IMAGE=docker.io/library/node:22-bookworm-slim
ARG BASE_IMAGE=docker.io/library/debian:bookworm-slim

# The program is one native file, so Node is needed only to fetch it.
FROM ${NODE_IMAGE} AS harness
RUN npm install --prefix /tmp/npm --ignore-scripts --no-audit --no-fund @anthropic-ai/claude-code@2.1.358 \
 && mkdir -p /opt/harness/bin \
 && mv "/tmp/npm/node_modules/@anthropic-ai/claude-code-linux-$(node -p process.arch)/claude" /opt/harness/bin/ \
 && chown 0:0 /opt/harness/bin/claude \
 && chmod 755 /opt/harness/bin/claude

FROM ${BASE_IMAGE}
USER root
RUN set -eu; \
    missing=; \
    command -v git >/dev/null || missing="$missing git"; \
    command -v bash >/dev/null || missing="$missing bash"; \
    command -v rg >/dev/null || missing="$missing ripgrep"; \
    [ -s /etc/ssl/certs/ca-certificates.crt ] || [ -s /etc/pki/tls/certs/ca-bundle.crt ] || missing="$missing ca-certificates"; \
    [ -n "$missing" ] || exit 0; \
    if ! command -v apt-get >/dev/null; then \
        echo "The base image has no apt-get. Install these in it first:$missing" >&2; \
        exit 1; \
    fi; \
    apt-get update; \
    DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends $missing; \
    rm -rf /var/lib/apt/lists/*
COPY --from=harness /opt/harness /opt/harness
ENV PATH=/opt/harness/bin:$PATH
RUN claude --version
