# Gemini CLI gets a Node of its own, off the PATH, so that the agent sees the
# project's. The optional packages serve only a terminal and a keychain.
FROM ${NODE_IMAGE} AS harness
RUN npm install --prefix /tmp/npm --ignore-scripts --no-audit --no-fund --omit=optional @google/gemini-cli@0.72.0 \
 && mkdir -p /opt/harness/bin /opt/harness/libexec \
 && mv /tmp/npm/node_modules/@google/gemini-cli /opt/harness/gemini-cli \
 && rm -r /opt/harness/gemini-cli/bundle/bundled /opt/harness/gemini-cli/bundle/examples \
 && cp "$(node -p process.execPath)" /opt/harness/libexec/node \
 && printf '#!/bin/sh\nexec /opt/harness/libexec/node /opt/harness/gemini-cli/bundle/gemini.js "$@"\n' >/opt/harness/bin/gemini \
 && chmod 755 /opt/harness/bin/gemini \
 && chown -R 0:0 /opt/harness \
 && chmod -R u=rwX,go=rX /opt/harness \
 && rm -rf /tmp/npm
