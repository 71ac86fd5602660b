FROM scratch
COPY paddock-echo /usr/local/bin/paddock-echo
ENV PATH=/usr/local/bin
