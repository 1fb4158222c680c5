#!/bin/sh
# Runs a command with dbtbox's jobs on an engine that is started for it, and removed afterwards.
# The usual engine is only read from: it supplies an image.
#
# Usage: private.sh gvisor|podman COMMAND [ARG...]
#        private.sh docker
#
# The second form is for a test that restarts its engine. It prints the engine's address, and then
# obeys "stop" and "start" on its input, printing each when it is done, until the input closes.
set -eu
here=$(dirname "$0")
. "$here/lib.sh"

kind=$1
shift
[ "$(id -u)" = 0 ] || fail "a private engine needs root"

# need PROGRAM installs the Debian package of that name, unless the program is here.
need() {
	command -v "$1" >/dev/null && return
	root_on_debian || fail "install $1, then run this again"
	apt_update
	apt_install "$1"
}

# copy IMAGE gives the private engine an image of the usual one's.
copy() {
	docker save "$1" | docker --host "unix://$socket" load --quiet >/dev/null
}

run_dockerd() {
	# In the host's network namespace, a dockerd with no bridge would delete the usual engine's.
	unshare --net "$here/dockerd.sh" "$socket" "$work/log" --config-file "$work/daemon.json"
}

# start_docker RUNTIMES takes them as JSON.
start_docker() {
	cat >"$work/daemon.json" <<-JSON
		{
		  "data-root": "$work/data",
		  "containerd-namespace": "dbtbox-private",
		  "containerd-plugins-namespace": "dbtbox-private-plugins",
		  "runtimes": $1
		}
	JSON
	run_dockerd
	copy "$("$here/../../bin/dbtbox" image build)"
}

start_gvisor() {
	need runsc
	start_docker "{\"runsc\": {\"path\": \"$(command -v runsc)\", \"runtimeArgs\": [\"--network=none\"]}}"
	export DBTBOX_ENGINE_RUNTIME=runsc
}

# Podman gets only the base, so that it has to build the job image too.
start_podman() {
	need podman
	say "starting podman"
	# Podman's default limits are above what some virtual machines let a process ask for.
	printf '[containers]\ndefault_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]\n' >"$work/containers.conf"
	# Its monitor leaves a file named oom in the working directory.
	env -C "$work" CONTAINERS_CONF="$work/containers.conf" \
		podman --root "$work/data" --runroot "$work/run" --tmpdir "$work/tmp" --cgroup-manager cgroupfs --events-backend file \
		system service --time 0 "unix://$socket" </dev/null >"$work/log" 2>&1 &
	echo $! >"$pidfile"
	tries=0
	until docker --host "unix://$socket" version >/dev/null 2>&1; do
		[ $((tries += 1)) -lt 240 ] || fail "podman did not come up: $(tail -n 10 "$work/log")"
		sleep 0.25
	done
	for base in dbtbox-base:bookworm python:3.11-slim-bookworm; do
		if docker image inspect "$base" >/dev/null 2>&1; then copy "$base"; fi
	done
}

stop_engine() {
	pid=$(cat "$pidfile" 2>/dev/null) && kill "$pid" || return
	for _ in $(seq 240); do
		grep -qs '^[0-9]* (.*) [^Z]' "/proc/$pid/stat" || return 0
		sleep 0.25
	done
	return 1
}

obey() {
	echo "$DBTBOX_ENGINE_HOST"
	while read -r order; do
		case $order in
		stop) stop_engine || fail "the private engine did not stop" ;;
		start) run_dockerd ;;
		*) fail "$order is not stop or start" ;;
		esac
		echo "$order"
	done
}

stop() {
	set +e
	docker --host "unix://$socket" ps --all --quiet 2>/dev/null | xargs -r docker --host "unix://$socket" rm --force >/dev/null
	stop_engine
	cut -d ' ' -f 2 /proc/mounts | grep "^$work/" | sort -r | xargs -r umount
	rm -rf --one-file-system "$work"
}

# The path is short, since a socket's is limited to 108 bytes.
work=$(mktemp -d /var/tmp/dbtbox.XXXXXX)
socket=$work/engine.sock pidfile=$work/engine.pid
trap stop EXIT
trap 'exit 130' INT TERM PIPE

case $kind in
docker) start_docker {} ;;
gvisor) start_gvisor ;;
podman) start_podman ;;
*) fail "$kind is not docker, gvisor or podman" ;;
esac
export DBTBOX_ENGINE_HOST="unix://$socket"
"${@:-obey}"
