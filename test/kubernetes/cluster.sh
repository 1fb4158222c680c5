#!/bin/sh
# Runs a command beside a real Kubernetes cluster of one node, which is removed afterwards. The node has
# network, mount and process namespaces of its own, with no way out. It enforces no NetworkPolicy.
#
# Usage: cluster.sh COMMAND [ARG...]
#
# The command gets an administrator's KUBECONFIG, and DBTBOX_TEST_CLUSTER, a folder with two programs:
# `load IMAGE...` gives the node images of Docker's, and `api stop|start` is for the API server.
# Kubernetes's programs and etcd must be on PATH.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
. "$here/../../images/setup/lib.sh"

[ "$(id -u)" = 0 ] || fail "the test cluster needs root"
if ! { command -v socat && command -v ip && command -v busybox && command -v ctr && [ -d /usr/lib/cni ]; } >/dev/null; then
	root_on_debian || fail "install socat, iproute2, a static busybox, containerd, and CNI's plugins in /usr/lib/cni"
	apt_update
	apt_install socat iproute2 busybox-static containerd containernetworking-plugins
fi

# within SECONDS COMMAND... waits until the command succeeds.
within() {
	deadline=$(($(date +%s) + $1))
	shift
	until "$@" >/dev/null 2>&1; do
		[ "$(date +%s)" -lt "$deadline" ] || fail "the cluster did not come up ($*): $(tail -n 5 "$work"/*.log)"
		sleep 0.2
	done
}

stop() {
	set +e
	exec 3>&-
	kill "$relay"
	wait
	for task in "$work"/tasks/io.containerd.runtime.v2.task/k8s.io/*; do
		rmdir /sys/fs/cgroup/k8s.io/"${task##*/}" /sys/fs/cgroup/*/k8s.io/"${task##*/}" 2>/dev/null
	done
	rm -rf --one-file-system "$work"
}

# The path is short, since a socket's is limited to 108 bytes.
work=$(mktemp -d /var/tmp/dbtbox.XXXXXX)
export DBTBOX_TEST_CLUSTER="$work" KUBECONFIG="$work/kubeconfig"
mkfifo "$work/orders"

say "starting a cluster"
unshare --net --mount --pid --fork --kill-child --mount-proc "$here/node.sh" "$work" <"$work/orders" >"$work/node.log" 2>&1 &
exec 3>"$work/orders" # the node ends when this closes, however we end
socat -d -d -lf "$work/relay" TCP4-LISTEN:0,bind=127.0.0.1,fork,nodelay,backlog=128 UNIX-CONNECT:"$work/api.sock" 3>&- &
relay=$!
trap stop EXIT
trap 'exit 130' INT TERM PIPE

cat >"$work/load" <<SH
#!/bin/sh
docker save "\$@" | ctr --address $work/containerd.sock --namespace k8s.io images import - >/dev/null
SH
cat >"$work/api" <<SH
#!/bin/sh
echo "\$1" >$work/orders
SH
chmod +x "$work/load" "$work/api"

# Each pod's first process only has to stay.
within 30 test -S "$work/containerd.sock"
tar -C "$(dirname "$(command -v busybox)")" -c busybox |
	docker import --change 'ENTRYPOINT ["/busybox", "sleep", "inf"]' - dbtbox-test-pause:1 >/dev/null
"$work/load" dbtbox-test-pause:1
docker rmi dbtbox-test-pause:1 >/dev/null

within 60 test -e "$work/ready"
sed "s/127.0.0.1:443/$(grep -m 1 -o '127.0.0.1:[0-9]*' "$work/relay")/" "$work/inner.kubeconfig" >"$KUBECONFIG"
within 90 kubectl wait --for condition=Ready --timeout 1s node/node
within 30 kubectl get serviceaccount default
"$@" 3>&-
