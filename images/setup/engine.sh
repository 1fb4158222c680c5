#!/bin/sh
# Leaves a Docker engine answering: the one that is there, or else Debian's.
set -eu
here=$(dirname "$0")
. "$here/lib.sh"

engine_answers && exit

[ -z "${DOCKER_HOST:-}" ] ||
	fail "the docker command reaches no engine at DOCKER_HOST ($DOCKER_HOST): start it, or unset the variable"

if ! root_on_debian; then
	if [ "$(uname)" = Darwin ]; then
		fail "no Docker engine answers: install and start Docker Desktop or Colima, then run this again"
	elif [ -S /var/run/docker.sock ] && [ ! -w /var/run/docker.sock ]; then
		fail "you may not use /var/run/docker.sock: join the docker group, or set up rootless Docker"
	fi
	fail "no Docker engine answers: install and start one (https://docs.docker.com/engine/install/), then run this again"
fi

say "no Docker engine answers, and this is root on Debian: setting up Debian's"
# A docker command proves nothing: it may be only a client.
if ! command -v dockerd >/dev/null; then
	say "installing docker.io"
	apt_update
	apt_install docker.io
	# On a kernel with AppArmor, no container starts without its parser.
	! grep -qs Y /sys/module/apparmor/parameters/enabled || apt_install apparmor
fi
# From Debian 13 on, the client is a package of its own.
command -v docker >/dev/null || apt_install docker-cli

if [ -d /run/systemd/system ]; then
	say "starting the docker service"
	systemctl start docker
else
	"$here/dockerd.sh" /var/run/docker.sock /var/log/dockerd.log
fi
engine_answers || fail "the engine runs, but the docker command looks elsewhere: see 'docker context ls'"
