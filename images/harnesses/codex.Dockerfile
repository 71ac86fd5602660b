# The program is native and static, so Node is needed only to fetch it. It finds
# its helpers beside its own file, so their layout is kept.
FROM ${NODE_IMAGE} AS harness
RUN npm install --prefix /tmp/npm --ignore-scripts --no-audit --no-fund @openai/codex@0.177.3 \
 && mkdir -p /opt/harness/bin \
 && mv "/tmp/npm/node_modules/@openai/codex-linux-$(node -p process.arch)"/vendor/*-linux-musl /opt/harness/codex \
 && rm -r /opt/harness/codex/codex-resources/voice \
 && ln -s ../codex/bin/codex /opt/harness/bin/codex \
 && chown -R 0:0 /opt/harness \
 && chmod -R u=rwX,go=rX /opt/harness \
 && rm -rf /tmp/npm
