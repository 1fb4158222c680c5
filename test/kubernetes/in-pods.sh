#!/bin/sh
# Runs a command with dbtbox's jobs in a namespace that admits only restricted pods.
#
# Usage: cluster.sh in-pods.sh COMMAND [ARG...]
set -eu
export DBTBOX_ENGINE_KIND=kubernetes DBTBOX_ENGINE_NAMESPACE=jobs
kubectl create namespace jobs >/dev/null
kubectl label namespace jobs pod-security.kubernetes.io/enforce=restricted >/dev/null
kubectl wait --namespace jobs --for create serviceaccount/default >/dev/null
"$DBTBOX_TEST_CLUSTER/load" "$("$(dirname "$0")/../../bin/dbtbox" image build)"
exec "$@"
