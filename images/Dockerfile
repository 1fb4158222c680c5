# The job image. Recipe.Context lays out the build context that this file needs.
# It keeps to what the classic builder of Engine 20.10 understands.
ARG BASE

FROM ${BASE} AS system
USER root
COPY layers/system.sh /tmp/system.sh
RUN sh /tmp/system.sh && rm /tmp/system.sh

# The index settings may hold passwords, so only this stage declares them, and
# only /opt/dbtbox leaves it. Docker itself keeps proxies out of the history.
FROM system AS packages
ARG PIP_INDEX_URL
ARG PIP_EXTRA_INDEX_URL
ARG PIP_TRUSTED_HOST
COPY packages /build
RUN sh /build/packages.sh
COPY extensions /build
RUN /opt/dbtbox/bin/python -I /build/extensions.py

FROM system
COPY --from=packages /opt/dbtbox /opt/dbtbox
ENV PATH=/opt/dbtbox/bin:$PATH LANG=C.UTF-8 DO_NOT_TRACK=1

# Baking takes a run of dbt, so it gets a layer that an edit to the rest of the worker keeps.
COPY dbtbox_worker/speedups /opt/dbtbox/site-packages/dbtbox_worker/speedups
RUN python -I -B -m dbtbox_worker.speedups

COPY dbtbox_worker /opt/dbtbox/site-packages/dbtbox_worker
RUN python -I -m compileall -q --invalidation-mode unchecked-hash /opt/dbtbox/site-packages/dbtbox_worker

# Podman mounts a writable folder here, with this one's mode.
RUN chmod 755 /var/tmp
USER 65534:65534
ENTRYPOINT ["/opt/dbtbox/bin/python", "-I", "-m", "dbtbox_worker"]
