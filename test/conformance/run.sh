#!/bin/sh
# Drives bin/dbtbox with the official TypeScript SDK and the official conformance suite.
#
# Usage: run.sh DIR, where DIR keeps what is downloaded.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "${1:?usage: run.sh DIR}"
cd "$1"
export DO_NOT_TRACK=1 NPM_CONFIG_UPDATE_NOTIFIER=false
export DBTBOX_TEST_BINARY="${DBTBOX_TEST_BINARY:-$here/../../bin/dbtbox}"

# The suite needs Node 22.
PATH=$PWD/node/bin:$PATH
if ! node -e 'process.exit(parseInt(process.versions.node) >= 22 ? 0 : 1)' 2>/dev/null; then
	if ! command -v micromamba >/dev/null; then
		echo "conformance: install Node 22 or newer, then run this again" >&2
		exit 1
	fi
	micromamba create --quiet --yes --prefix "$PWD/node" --channel conda-forge nodejs=22.22.3
	hash -r
fi

# Node looks for packages beside the importing file, so the tests go to them.
cp "$here"/package.json "$here"/*.js .
npm install --no-audit --no-fund --ignore-scripts --no-package-lock --loglevel error
exec node --test --test-concurrency 1 --test-reporter spec sdk.test.js suite.test.js
