ARG BASE_IMAGE=scratch
FROM ${BASE_IMAGE}
COPY paddock-echo /usr/local/bin/paddock-echo
# A base keeps its own PATH, which may not have that directory.
ENV PATH=${PATH:-/usr/bin:/bin}:/usr/local/bin
