# The job image. Recipe.Context lays out the build context that this file needs.
# It keeps to what the classic builder of Engine 20.10 understands.
ARG BASE

FROM ${BASE} AS system
USER root
COPY layers/system.sh /tmp/system.sh
RUN sh /tmp/system.sh && rm /tmp/system.sh

# The index settings may hold passwords, so only the next two stages declare them,
# and only installed files leave those. Docker itself keeps proxies out of the history.
FROM system AS packages
ARG PIP_INDEX_URL
ARG PIP_EXTRA_INDEX_URL
ARG PIP_TRUSTED_HOST
COPY packages /build
RUN sh /build/packages.sh

FROM packages AS additions
ARG PIP_INDEX_URL
ARG PIP_EXTRA_INDEX_URL
ARG PIP_TRUSTED_HOST
COPY layers/dbt2 /build/dbt2
RUN sh /build/dbt2/install.sh
COPY additions /build
RUN sh /build/additions.sh
COPY extensions /build
RUN /opt/dbtbox/bin/python -I /build/extensions.py
# The engine keeps this stage, with no name, for later builds. `image prune` knows it by the label.
ARG LAYERS
LABEL dbtbox.cache=$LAYERS

FROM system
COPY --from=packages /opt/dbtbox /opt/dbtbox
ENV PATH=/opt/dbtbox/bin:$PATH LANG=C.UTF-8 DO_NOT_TRACK=1

COPY --from=additions /opt/dbt2 /opt/dbt2

# Further packages are a layer over dbt's. A copy can't delete the releases that they replace.
COPY --from=additions /build/replaced /tmp/replaced
RUN xargs -0 rm -rf </tmp/replaced && rm /tmp/replaced
COPY --from=additions /build/added/opt/dbtbox /opt/dbtbox

# Baking takes a run of dbt, so it gets a layer that an edit to the rest of the worker keeps.
COPY dbtbox_worker/speedups /opt/dbtbox/site-packages/dbtbox_worker/speedups
RUN python -I -B -m dbtbox_worker.speedups

COPY --from=additions /opt/dbtbox/duckdb_extensions /opt/dbtbox/duckdb_extensions

# Podman mounts a writable folder on the first, with its mode. Kubernetes mounts a writable file in the second.
RUN chmod 755 /var/tmp && mkdir -m 700 /opt/dbtbox/closed
ENTRYPOINT ["/opt/dbtbox/bin/python", "-I", "-m", "dbtbox_worker"]
ARG LAYERS
ARG ADAPTERS
LABEL dbtbox.layers=$LAYERS dbtbox.adapters=$ADAPTERS

COPY dbtbox_worker /opt/dbtbox/site-packages/dbtbox_worker
RUN python -I -m compileall -q --invalidation-mode unchecked-hash /opt/dbtbox/site-packages/dbtbox_worker
USER 65534:65534
