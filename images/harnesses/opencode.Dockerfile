# The program is one native file, so Node is needed only to fetch it. On x64 the
# baseline build is taken, since an image may run where there is no AVX2.
FROM ${NODE_IMAGE} AS harness
RUN npm install --prefix /tmp/npm --ignore-scripts --no-audit --no-fund opencode-ai@1.19.5 \
 && build=$(node -p 'process.arch === "x64" ? "x64-baseline" : process.arch') \
 && install -D -o 0 -g 0 -m 755 "/tmp/npm/node_modules/opencode-linux-$build/bin/opencode" /opt/harness/bin/opencode \
 && rm -rf /tmp/npm
