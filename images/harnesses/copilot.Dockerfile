# npm's wrapper does not pass signals on, so the native file is started directly.
# It would unpack itself into the home of every run, unless that is done here.
FROM ${NODE_IMAGE} AS harness
RUN npm install --prefix /tmp/npm --ignore-scripts --no-audit --no-fund @github/copilot@1.0.102 \
 && install -D -m 755 "/tmp/npm/node_modules/@github/copilot-linux-$(node -p process.arch)/copilot" /opt/harness/lib/copilot \
 && rm -rf /tmp/npm \
 && mkdir /opt/harness/bin \
 && printf '%s\n' '#!/bin/sh' \
        'export COPILOT_PKG_CACHE_HOME=/opt/harness/lib/cache COPILOT_AUTO_UPDATE=false' \
        'exec /opt/harness/lib/copilot "$@"' >/opt/harness/bin/copilot \
 && chmod 755 /opt/harness/bin/copilot \
 && /opt/harness/bin/copilot --version \
 && chmod -R a+rX,go-w /opt/harness
