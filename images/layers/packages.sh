#!/bin/sh
# Installs dbt and its adapters into /opt/dbtbox. installers.sh lists the files that it reads.
set -eu
cd "$(dirname "$0")"
. ./installers.sh

# The installers get an environment of their own: a job has no use for them.
python3 -m venv tools
python3 -m venv --without-pip /opt/dbtbox

if [ -f required.in ]; then
	resolve
fi
pip_install -r requirements.txt

# A path that the Dockerfile can name without knowing the base's Python version.
site=$("$python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
ln -s "$site" /opt/dbtbox/site-packages
compile_bytecode "$site"
