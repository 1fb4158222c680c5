#!/bin/sh
# Usage: peers.sh UV PYTHON FOLDER
# Installs what dbtbox is measured against, each in an environment of its own. Their dbt is the job
# image's, from the same lock and with its bytecode compiled too.
set -eu
uv=$1 python=$2 peers=$3
here=$(dirname "$0")

# dbt-mcp needs a newer Python than dbt does. It only starts dbt, so its own doesn't affect timings.
newer_python() {
	for candidate in ${PEER_PYTHON:-} python3.13 python3.12 "${PYENV_ROOT:-$HOME/.pyenv}"/versions/3.1[23].*/bin/python; do
		if "$candidate" -c '' 2>/dev/null; then
			echo "$candidate"
			return
		fi
	done
	echo "dbt-mcp needs Python 3.12 or 3.13: name one with PEER_PYTHON." >&2
	return 1
}

install() {
	name=$1 with=$2
	shift 2
	"$uv" venv --quiet --clear --python "$with" "$peers/$name"
	"$uv" pip install --quiet --system-certs --compile-bytecode --python "$peers/$name" "$@"
}

newer=$(newer_python)
install dbt "$python" --no-deps --requirement "$here/../../images/requirements.txt"
install dbt-mcp "$newer" dbt-mcp==2.8.0
install dbt-core-mcp "$python" dbt-core-mcp==1.7.1

# dbt 2.0's newest packages download their binary as they install. This alpha holds its whole command line.
install dbt2 "$python" --no-deps --only-binary :all: dbt-core-experimental-parser==2.0.0a4
touch "$peers/installed"
