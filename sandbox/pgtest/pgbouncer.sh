# Starts PgBouncer in transaction mode, in front of the server at $PGPORT. It
# listens only on a socket, in the folder pgbouncer below the server's own.
set -eu
sockets="$SHARED/socket/pgbouncer"
mkdir "$sockets"
cat > "$PGDATA/pgbouncer.ini" <<CONF
[databases]
* = host=/var/run/postgresql port=$PGPORT auth_user=postgres
[pgbouncer]
pool_mode = transaction
auth_type = scram-sha-256
listen_port = $PGPORT
unix_socket_dir = $sockets
logfile = $PGDATA/pgbouncer.log
pidfile = $PGDATA/pgbouncer.pid
CONF
/usr/sbin/pgbouncer --daemon "$PGDATA/pgbouncer.ini"
timeout 60 sh -c 'until grep -q "process up" "$0"; do sleep 0.02; done' "$PGDATA/pgbouncer.log" || { cat "$PGDATA/pgbouncer.log"; false; }
