ARG BASE_IMAGE=busybox:1.36
FROM ${BASE_IMAGE}
COPY tally /opt/tally
