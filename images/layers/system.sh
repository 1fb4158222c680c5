#!/bin/sh
# Gives the base image what a job needs of its operating system.
set -eu

fail() {
	echo "error: $*" >&2
	exit 1
}

python3 -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null ||
	fail "the base image needs python3, version 3.11 or newer, with its venv module"

# dbt deps clones packages with git.
if ! command -v git >/dev/null; then
	export DEBIAN_FRONTEND=noninteractive
	{ apt-get -qq update && apt-get -qq install --no-install-recommends git ca-certificates >/dev/null; } ||
		fail "the base image has no git and apt-get could not install it: use a base that has git"
	apt-get clean
	rm -rf /var/lib/apt/lists/*
fi

# git and Python's getpass look the current user up.
grep -q '^[^:]*:[^:]*:65534:' /etc/passwd ||
	echo 'nobody:x:65534:65534:nobody:/nonexistent:/usr/sbin/nologin' >>/etc/passwd

# A job's root is read-only, so whatever is not compiled now is compiled by every job.
python3 -m compileall -q -f -j0 --invalidation-mode unchecked-hash -x '/(site-packages|tests?)/' \
	"$(python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')"
