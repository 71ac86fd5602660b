ARG BASE_IMAGE=scratch
FROM ${BASE_IMAGE}
COPY paddock-echo /usr/local/bin/paddock-echo
