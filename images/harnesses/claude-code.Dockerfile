# The program is one native file, so Node is needed only to fetch it.
FROM ${NODE_IMAGE} AS harness
RUN npm install --prefix /tmp/npm --ignore-scripts --no-audit --no-fund @anthropic-ai/claude-code@2.1.358 \
 && mkdir -p /opt/harness/bin \
 && mv "/tmp/npm/node_modules/@anthropic-ai/claude-code-linux-$(node -p process.arch)/claude" /opt/harness/bin/ \
 && chown 0:0 /opt/harness/bin/claude \
 && chmod 755 /opt/harness/bin/claude
