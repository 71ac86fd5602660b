ARG NODE_IMAGE=docker.io/library/node:22-bookworm-slim
ARG BASE_IMAGE=docker.io/library/debian:bookworm-slim

# HARNESS STAGE

FROM ${BASE_IMAGE}
USER root
COPY --from=harness /opt/harness /opt/harness
ENV PATH=/opt/harness/bin:$PATH
RUN set -eu; \
    home=$(mktemp -d); \
    for program in /opt/harness/bin/*; do \
        if HOME=$home "$program" --version; then continue; fi; \
        if ls /lib*/ld-linux* >/dev/null 2>&1; then \
            echo "The base image cannot run ${program##*/}: a library that it needs, named above, is missing or too old." >&2; \
        else \
            echo "The base image cannot run ${program##*/}, which needs glibc, and this base has none. Alpine has musl: use a Debian or Ubuntu variant of it." >&2; \
        fi; \
        exit 1; \
    done; \
    rm -rf "$home"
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
# Some harnesses run a login shell, which resets PATH and would lose the base's toolchain.
RUN mkdir -p /etc/profile.d && printf "export PATH='%s'\n" "$PATH" >/etc/profile.d/paddock-path.sh
