# The image of dbtbox itself. Its build context is a folder with the binary for Linux: see `make server-image`.
# A base needs a shell, and the certificates of the usual authorities.
ARG BASE=alpine:3
FROM ${BASE}
COPY dbtbox /usr/local/bin/dbtbox
ENV HOME=/tmp DBTBOX_STATE_DIR=/var/lib/dbtbox/state
# git-sync has this user too, so each can write what the other made.
USER 65533:65533
EXPOSE 8580
ENTRYPOINT ["dbtbox"]
CMD ["serve", "--http", ":8580"]
