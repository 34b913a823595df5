#!/usr/bin/env bash
# Fails if the adapter protocol has a change that would break an adapter built
# against a release. Each release's protocol is kept in e2e/testdata/releases.
# The manifest travels as JSON, so a test guards it: TestReleasedManifestsAreRead.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/tools.sh buf
for release in e2e/testdata/releases/*/; do
	if ! .tools/bin/buf breaking sdk/plugin/wire --against "${release}protocol"; then
		echo "breaking: the adapter protocol no longer fits release $(basename "$release")." >&2
		echo "Keep what is there and add beside it; see docs/internals/compatibility.md." >&2
		exit 1
	fi
done
