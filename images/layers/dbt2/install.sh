#!/bin/sh
# Fills /opt/dbt2 with dbt 2.0 and its driver, after packages.sh. The folder stays empty unless
# wanted.in is here: it lists requirements, of which the first that the index has is installed.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
home=/opt/dbt2
mkdir -p $home
[ -f "$here/wanted.in" ] || exit 0
cd "$here/.."
. ./installers.sh

# versions lists a package's, newest first. It runs no package's code, so a release that fails to
# install is never taken for one that doesn't exist.
versions() {
	tools/bin/pip index versions --pre $source "$1" </dev/null | sed -n 's/^Available versions: //p' | tr -d ,
}

package=
while [ -z "$package" ] && read -r wanted; do
	name=${wanted%%==*}
	known=$(versions "$name")
	# The next package may have another licence, so it never stands in for an index that is down.
	[ -n "$known$source" ] || break
	for version in $known; do
		case $version in ${wanted#*==}) package=$name==$version && break ;; esac
	done
done <"$here/wanted.in"
if [ -z "$package" ]; then
	echo "error: the package index can't be reached, or has none of: $(paste -sd ' ' "$here/wanted.in")" >&2
	exit 1
fi

# An environment of its own, since its Python package has dbt-core's name.
echo "Installing $package"
python3 -m venv --without-pip $home
DO_NOT_TRACK=1 tools/bin/pip --python $home/bin/python install --quiet $source "$package"
[ -e $home/bin/dbt ] || ln -s "${package%%==*}" $home/bin/dbt
echo "$package" >$home/package

# The compiler and ADBC's header are packages too, so that any base and a wheel folder will do.
tools/bin/pip install --quiet --no-deps --target "$here/kit" $source ziglang==0.17.1 adbc-driver-manager==1.13.0
mkdir $home/drivers
"$here/kit/ziglang/zig" cc -std=gnu23 -O2 -Wall -Werror -shared -fPIC -s -target "$(uname -m)-linux-gnu" \
	-I "$here/kit/adbc_driver_manager" -o $home/drivers/relay.so "$here/relay.c"
for driver in duckdb adbc_driver_postgresql adbc_driver_snowflake adbc_driver_bigquery adbc_driver_databricks adbc_driver_redshift; do
	printf 'manifest_version = 1\n[Driver]\nshared = "%s"\n' $home/drivers/relay.so >$home/drivers/$driver.toml
done
rm -rf "$here/kit" "$HOME/.cache/zig"
