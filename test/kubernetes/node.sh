#!/bin/sh
# The inside of cluster.sh: PID 1 of the node's namespaces, whose exit ends all that it started.
# It obeys "stop" and "start" for the API server, until its input closes.
#
# Usage: node.sh FOLDER
set -eu
cd "$1"
work=$PWD node=10.213.0.1 api_service=10.214.0.1

# The kubelet and containerd have fixed paths, and the kubelet would tune the host's kernel.
for folder in /run /var/lib /var/log; do
	mount -t tmpfs tmpfs "$folder"
done
for wish in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
	kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
	[ -e "/proc/sys/${wish%=*}" ] || continue
	granted=$(mktemp /run/sysctl.XXXXXX)
	echo "${wish#*=}" >"$granted"
	mount --bind "$granted" "/proc/sys/${wish%=*}"
done
mount --make-rshared /

# With no kube-proxy, the API server answers at its Service's address by having that address.
ip link set lo up
ip link add pods address 02:00:00:00:00:01 type bridge # or it would take a pod's, and change as pods come and go
ip address add "$node/24" dev pods
ip address add "$api_service/32" dev pods
ip link set pods up

mkdir cni
cat >cni/pods.conflist <<JSON
{
  "cniVersion": "0.4.0",
  "name": "pods",
  "plugins": [{
    "type": "bridge",
    "bridge": "pods",
    "ipam": {"type": "host-local", "subnet": "${node%.*}.0/24", "gateway": "$node", "routes": [{"dst": "0.0.0.0/0"}]}
  }]
}
JSON
cat >containerd.toml <<TOML
version = 2
root = "$work/images"
state = "$work/tasks"

[grpc]
address = "$work/containerd.sock"

[plugins."io.containerd.internal.v1.opt"]
path = "$work/opt"

[plugins."io.containerd.grpc.v1.cri"]
restrict_oom_score_adj = true
sandbox_image = "dbtbox-test-pause:1"

[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "/usr/lib/cni"
conf_dir = "$work/cni"
TOML
# With no cgroups of its own for pods, the kubelet now and then crashes in its code for resizing them.
cat >kubelet.json <<JSON
{
  "kind": "KubeletConfiguration",
  "apiVersion": "kubelet.config.k8s.io/v1beta1",
  "authentication": {"anonymous": {"enabled": false}, "x509": {"clientCAFile": "$work/admin.crt"}},
  "cgroupsPerQOS": false,
  "containerRuntimeEndpoint": "unix://$work/containerd.sock",
  "enforceNodeAllocatable": [],
  "evictionHard": {"memory.available": "1Mi"},
  "failSwapOn": false,
  "featureGates": {"InPlacePodVerticalScaling": false},
  "imageGCHighThresholdPercent": 100,
  "makeIPTablesUtilChains": false,
  "resolvConf": "",
  "volumePluginDir": "$work/plugins"
}
JSON

# One certificate is the administrator, its own authority, and the signer of tokens.
openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /O=system:masters/CN=admin -keyout admin.key -out admin.crt 2>/dev/null
export KUBECONFIG="$work/inner.kubeconfig"

# run PROGRAM ARG... starts a program with a log of its own.
run() {
	"$@" </dev/null >>"$1.log" 2>&1 &
}

start_api() {
	run kube-apiserver --secure-port 443 --advertise-address "$node" --cert-dir serving --etcd-servers http://127.0.0.1:2379 \
		--authorization-mode RBAC --client-ca-file admin.crt --service-cluster-ip-range "${api_service%.*}.0/24" \
		--kubelet-client-certificate admin.crt --kubelet-client-key admin.key --kubelet-preferred-address-types InternalIP \
		--service-account-issuer https://kubernetes.default.svc --service-account-key-file admin.crt --service-account-signing-key-file admin.key
	api=$!
}

run containerd --config containerd.toml
run etcd --data-dir /run/etcd
run socat UNIX-LISTEN:api.sock,fork,backlog=128 TCP4:127.0.0.1:443,nodelay
start_api

kubectl config set-cluster node --server https://127.0.0.1:443 --tls-server-name kubernetes --certificate-authority "$work/serving/apiserver.crt"
kubectl config set-credentials admin --client-certificate "$work/admin.crt" --client-key "$work/admin.key"
kubectl config set-context node --cluster node --user admin
kubectl config use-context node
timeout 60 sh -c 'until kubectl get --raw /readyz; do sleep 0.5; done'

run kube-controller-manager --kubeconfig "$KUBECONFIG" --secure-port 0 --leader-elect=false --root-ca-file serving/apiserver.crt \
	--flex-volume-plugin-dir "$work/plugins"
run kube-scheduler --kubeconfig "$KUBECONFIG" --secure-port 0 --leader-elect=false
run kubelet --kubeconfig "$KUBECONFIG" --config kubelet.json --root-dir "$work/kubelet" --hostname-override node --node-ip "$node"
touch ready

while read -r order; do
	case $order in
	stop) kill -KILL "$api" ;;
	start) start_api ;;
	esac
done
