#!/bin/sh
# Compares dbtbox's reading of a folder of profiles with real dbt's, with no network.
# compare.py says how that folder is laid out.
# Usage: run.sh UV PYTHON VENV PROFILES. The adapters are installed in VENV on the first run.
set -eu

uv=$1 python=$2 venv=$3 profiles=${4:?name a folder of profiles}
root=$(cd "$(dirname "$0")/../.." && pwd)

if [ ! -e "$venv/installed" ]; then
	"$uv" venv --quiet --clear --python "$python" "$venv"
	"$uv" pip install --quiet --python "$venv" --only-binary :all: --excludes "$root/images/requirements-excluded.txt" \
		'dbt-core>=1.12,<2' dbt-bigquery dbt-databricks dbt-duckdb dbt-postgres dbt-redshift dbt-snowflake
	touch "$venv/installed"
fi
go build -C "$root" -o "$venv/reader" ./test/profiles

# A profile's templates can read the environment, so they get none of ours.
exec env -i PATH="$PATH" DO_NOT_TRACK=1 NO_GCE_CHECK=true PYTHONDONTWRITEBYTECODE=1 PYTHONPATH="$root/images/worker" \
	unshare --map-root-user --net "$venv/bin/python" -u -W ignore "$root/test/profiles/compare.py" "$venv/reader" "$profiles"
