ARG BASE
FROM ${BASE}
RUN apt-get update \
 && mkdir -p /etc/postgresql-common \
 && echo 'create_main_cluster = false' > /etc/postgresql-common/createcluster.conf \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends -o Dpkg::Options::=--force-confold postgresql pgbouncer \
 && rm -rf /var/lib/apt/lists/* \
 && ln -s /usr/lib/postgresql/*/bin/pg_ctl /usr/lib/postgresql/*/bin/initdb /usr/local/bin/ \
 && install -d -o postgres /seed \
 && runuser -u postgres -- initdb --no-sync --encoding=UTF8 --locale=C.UTF-8 /seed
COPY entrypoint.sh pgbouncer.sh /
ENV PGDATA=/data/pg
ENTRYPOINT ["sh", "/entrypoint.sh"]
