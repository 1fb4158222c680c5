#!/bin/sh
# Leaves the engine with a base for the job image: pulled, or else made from Debian's packages.
#
# Usage: base.sh IMAGE-TO-PULL IMAGE-TO-MAKE
set -eu
. "$(dirname "$0")/lib.sh"

pulled=$1 made=$2

for image in "$made" "$pulled"; do
	docker image inspect "$image" >/dev/null 2>&1 && exit
done

say "pulling $pulled"
docker pull --quiet "$pulled" && exit

root_on_debian ||
	fail "$pulled could not be pulled: fetch it with 'docker load', or run this as root on Debian, which makes a base without a registry"

say "$pulled could not be pulled: making $made from Debian's packages, which takes a few minutes"
apt_update
command -v debootstrap >/dev/null || apt_install debootstrap

# The mirror and the proxy are those that apt uses here. With no mirror, debootstrap uses its own.
# shellcheck disable=SC2016 # The format is apt's to expand.
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | grep -m1 '^http' || true)
eval "$(apt-config shell http_proxy Acquire::http::Proxy)"
[ -z "${http_proxy:-}" ] || export http_proxy

# /tmp is often mounted nodev or noexec, which debootstrap refuses.
work=$(mktemp -d /var/tmp/dbtbox-base.XXXXXX)
trap 'rm -rf --one-file-system "$work"' EXIT
trap 'exit 130' INT TERM
root=$work/root

debootstrap --variant=minbase --include=python3,python3-venv,ca-certificates,git \
	bookworm "$root" ${mirror:+"$mirror"} >"$work/log" 2>&1 || {
	tail -n 10 "$work/log" >&2
	fail "debootstrap failed"
}

# A mirror's address may hold a password, which must not reach the image.
sed -i 's#://[^/]*@#://#' "$root/etc/apt/sources.list"
rm -rf "$root"/var/cache/apt/archives/*.deb "$root"/var/lib/apt/lists/* "$root/var/log/bootstrap.log" \
	"$root"/usr/share/locale/* "$root"/usr/share/man/*/*

# Through a file, since a failed tar in a pipe would still be imported.
tar -C "$root" -cf "$work/root.tar" .
docker import "$work/root.tar" "$made" >/dev/null
