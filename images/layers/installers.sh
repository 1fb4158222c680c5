# What packages.sh and additions.sh share. It works on the files of the working directory:
#
#   requirements.txt  what is to be installed, at first the lock of the default image
#   required.in       what to resolve instead, staying close to requirements.txt
#   optional.in       what to add to that unless it conflicts
#   constraints.in    versions that a package must have, if it is needed
#   overrides.in      versions that a package gets, whatever others ask for
#   ca.pem            more certificate authorities to trust
#   wheels/           the only source of packages
#
# All but the first may be absent.

python=/opt/dbtbox/bin/python
export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_NO_CACHE_DIR=1 PIP_NO_INPUT=1 PIP_PROGRESS_BAR=off

if [ -f ca.pem ]; then
	{ cat ca.pem /etc/ssl/certs/ca-certificates.crt 2>/dev/null || true; } >trusted.pem
	export PIP_CERT="$PWD/trusted.pem" SSL_CERT_FILE="$PWD/trusted.pem"
fi
source=
if [ -d wheels ]; then
	source="--no-index --find-links wheels"
fi

# pip can't leave a dependency out of a resolution; uv can. It reads the pins
# already in its output file as preferences.
compile() {
	for kind in constraints overrides; do
		if [ -f $kind.in ]; then set -- --$kind $kind.in "$@"; fi
	done
	UV_DEFAULT_INDEX="${PIP_INDEX_URL:-https://pypi.org/simple}" \
		UV_EXTRA_INDEX_URL="${PIP_EXTRA_INDEX_URL:-}" UV_INSECURE_HOST="${PIP_TRUSTED_HOST:-}" \
		tools/bin/uv pip compile --quiet --no-cache --no-header --no-annotate --python "$python" \
		--index-strategy unsafe-best-match --excludes requirements-excluded.txt \
		--output-file requirements.txt $source "$@"
}

# resolve rewrites requirements.txt.
resolve() {
	echo "Resolving $(paste -sd ' ' required.in | cut -c -300)"
	tools/bin/pip install --quiet $source uv==0.13.15
	if [ -f optional.in ]; then
		status=0
		compile required.in optional.in || status=$?
		# With 1, uv found no solution. Any other failure is not a reason to build less.
		[ $status = 1 ] || return $status
		echo "warning: trying again without $(paste -sd ' ' optional.in)"
	fi
	compile required.in
}

pip_install() {
	tools/bin/pip --python "$python" install --no-deps --no-compile --no-warn-script-location $source "$@"
}

# Some packages ship templates that end in .py, so a file that fails to compile is no error.
compile_bytecode() {
	echo "Compiling bytecode"
	"$python" -m compileall -qq -j0 --invalidation-mode unchecked-hash "$@" || true
}
