# Prepares a cluster, then lives until stdin closes, which it does when the test
# binary ends in any way. $SHARED is a folder that the host sees too.
set -eu
trap 'rm -rf "$SHARED"' EXIT

cp -a /seed "$PGDATA"
install -o postgres -m 600 "$SHARED/ca.crt" "$SHARED/server.crt" "$SHARED/server.key" "$PGDATA"
install -d -o postgres "$SHARED/socket"
cat >> "$PGDATA/postgresql.conf" <<CONF
listen_addresses = '127.0.0.1'
unix_socket_directories = '/var/run/postgresql, $SHARED/socket'
max_connections = 200
max_prepared_transactions = 2
shared_buffers = 32MB
fsync = off
ssl = on
ssl_ca_file = 'ca.crt'
CONF
cat > "$PGDATA/pg_hba.conf" <<CONF
local     all postgres               peer
local     all all                    scram-sha-256
hostssl   all +cert_only 127.0.0.1/32 cert
hostnossl all +cert_only,+tls_only 127.0.0.1/32 reject
host      all all        127.0.0.1/32 scram-sha-256
CONF
echo prepared
cat > /dev/null
