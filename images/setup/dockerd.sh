#!/bin/sh
# Starts dockerd, detached, where no service manager will, and waits until it answers.
#
# Usage: dockerd.sh SOCKET LOG [DOCKERD-FLAG...]
set -eu
. "$(dirname "$0")/lib.sh"

socket=$1 log=$2
shift 2
# For /var/run/docker.sock these are dockerd's own defaults.
exec_root=${socket%.sock}
pidfile=$exec_root.pid
export DOCKER_HOST="unix://$socket"

# running PIDFILE NAME. After a kill, the pid may be a zombie's or another program's.
running() {
	grep -qs "^[0-9]* ($2) [^Z]" "/proc/$(cat "$1" 2>/dev/null || echo none)/stat"
}

# Two set-ups at once must not take each other's fresh socket for a stale one.
exec 9>"$exec_root.setup.lock"
flock 9

if ! running "$pidfile" dockerd; then
	rm -f "$pidfile" "$socket"
	running "$exec_root/containerd/containerd.pid" containerd || rm -f "$exec_root/containerd/containerd.pid"

	say "starting dockerd, which logs to $log"
	# These flags leave the host's network and firewall alone. With a session of its own and none
	# of our descriptors, the engine outlives make and keeps no pipe of make's open.
	setsid dockerd --host "$DOCKER_HOST" --pidfile "$pidfile" --exec-root "$exec_root" \
		--bridge=none --iptables=false --ip-forward=false --ip-masq=false "$@" \
		</dev/null >>"$log" 2>&1 3>&- 4>&- 9>&- &
	started=$!
fi

for _ in $(seq 240); do
	engine_answers && exit
	[ -z "${started:-}" ] || kill -0 "$started" 2>/dev/null || break
	sleep 0.25
done
tail -n 10 "$log" >&2
fail "dockerd did not come up: see $log"
