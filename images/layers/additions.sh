#!/bin/sh
# Works out what further packages change in /opt/dbtbox, after packages.sh. If more/ is there, it
# holds the files that installers.sh lists, for the whole image. This leaves:
#
#   replaced  the paths to delete, each ended by a null byte
#   added/    the files to copy over / after that
set -eu
cd "$(dirname "$0")"
mkdir -p added/opt/dbtbox
: >replaced
[ -d more ] || exit 0

. ./installers.sh
export LC_ALL=C
pins() { grep -v '^#' requirements.txt | sort; }
paths() { find /opt/dbtbox | sort; }

pins >pins.before
cp more/* .
resolve
pins | comm -23 pins.before - >old.txt
pins | comm -13 pins.before - >new.txt

if [ -s old.txt ]; then
	paths >paths.before
	tools/bin/pip --python "$python" uninstall --yes -r old.txt
	paths | comm -23 paths.before - | tr '\n' '\0' >replaced
fi
if [ -s new.txt ]; then
	pip_install --root "$PWD/added" -r new.txt
	if [ -d added/opt/dbtbox/lib64 ]; then # Fedora's Python uses it, and in /opt/dbtbox it is a link.
		cp -R added/opt/dbtbox/lib64/. added/opt/dbtbox/lib
		rm -r added/opt/dbtbox/lib64
	fi
	compile_bytecode -s "$PWD/added" -p / "$PWD/added"
	cp -R added/opt/dbtbox/. /opt/dbtbox # Extensions must suit the DuckDB that jobs get.
fi
