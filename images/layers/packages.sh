#!/bin/sh
# Installs dbt into /opt/dbtbox from the files beside this script:
#
#   requirements.txt  the lock of the default image
#   required.in       if present, what to resolve instead, staying close to the lock
#   optional.in       if present, what to add to that unless it conflicts
#   ca.pem            if present, more certificate authorities to trust
#   wheels/           if present, the only source of packages
set -eu
cd "$(dirname "$0")"

python=/opt/dbtbox/bin/python
export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_NO_CACHE_DIR=1 PIP_NO_INPUT=1 PIP_PROGRESS_BAR=off

if [ -f ca.pem ]; then
	{ echo; cat /etc/ssl/certs/ca-certificates.crt 2>/dev/null || true; } >>ca.pem
	export PIP_CERT="$PWD/ca.pem" SSL_CERT_FILE="$PWD/ca.pem"
fi
if [ -d wheels ]; then
	set -- --no-index --find-links wheels
fi

# The installers get an environment of their own: a job has no use for them.
python3 -m venv tools
python3 -m venv --without-pip /opt/dbtbox

# pip can't leave a dependency out of a resolution; uv can. It reads the pins
# already in its output file as preferences.
resolve() {
	UV_DEFAULT_INDEX="${PIP_INDEX_URL:-https://pypi.org/simple}" \
		UV_EXTRA_INDEX_URL="${PIP_EXTRA_INDEX_URL:-}" UV_INSECURE_HOST="${PIP_TRUSTED_HOST:-}" \
		tools/bin/uv pip compile --quiet --no-cache --no-header --no-annotate --python "$python" \
		--index-strategy unsafe-best-match --excludes requirements-excluded.txt \
		--output-file requirements.txt "$@"
}

if [ -f required.in ]; then
	echo "Resolving $(paste -sd ' ' required.in)"
	tools/bin/pip install --quiet "$@" uv==0.13.15
	if [ -f optional.in ]; then
		status=0
		resolve "$@" required.in optional.in || status=$?
		case $status in
		0) ;;
		1) # uv found no solution. Any other failure is not a reason to build less.
			echo "warning: trying again without $(paste -sd ' ' optional.in)"
			resolve "$@" required.in
			;;
		*) exit $status ;;
		esac
	else
		resolve "$@" required.in
	fi
fi

tools/bin/pip --python "$python" install --no-deps --no-compile --no-warn-script-location "$@" -r requirements.txt

# A path that the Dockerfile can name without knowing the base's Python version.
site=$("$python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
ln -s "$site" /opt/dbtbox/site-packages

# Some packages ship templates that end in .py, so a file that fails to compile is no error.
echo "Compiling bytecode"
"$python" -m compileall -qq -j0 --invalidation-mode unchecked-hash "$site" || true
