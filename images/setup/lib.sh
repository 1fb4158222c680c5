# shellcheck shell=sh
# What the set-up scripts share.

# Debian keeps dockerd and debootstrap where a plain PATH may not look.
PATH=$PATH:/usr/sbin:/sbin

say() {
	printf 'setup: %s\n' "$*" >&2
}

fail() {
	say "$@"
	exit 1
}

root_on_debian() {
	[ "$(id -u)" = 0 ] && grep -qx 'ID=debian' /etc/os-release 2>/dev/null
}

# One unreachable source must not stop an install from the others.
apt_update() {
	apt-get -qq update || true
}

apt_install() {
	DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 \
		install --no-install-recommends "$@" >/dev/null || fail "apt-get could not install $*"
}

engine_answers() {
	docker version >/dev/null 2>&1
}
