#!/usr/bin/env bash
# Builds hmz from the action's own source, and puts it on the PATH of the job's later steps.
set -euo pipefail

if ! command -v go >/dev/null; then
	echo "::error::hmz is built with Go, which this runner lacks; add actions/setup-go before this step"
	exit 1
fi
bin=$RUNNER_TEMP/hmz-bin
# The job's own settings for Go are for its project. An older Go fetches the one that hmz needs.
env -u GOWORK -u GOOS -u GOARCH GOFLAGS=-trimpath GOTOOLCHAIN=auto ADAPTERS="$INPUT_ADAPTERS" \
	"$GITHUB_ACTION_PATH/scripts/build.sh" "$bin" -buildvcs=false
echo "$bin" >>"$GITHUB_PATH"

# Ubuntu gives user namespaces only to a program with an AppArmor profile. A machine of the user's own is left as it is.
restricted=/proc/sys/kernel/apparmor_restrict_unprivileged_userns
if [ "${RUNNER_ENVIRONMENT-}" = github-hosted ] && grep -qsx 1 $restricted; then
	"$bin/hmz" doctor --apparmor | sudo -n apparmor_parser --replace ||
		echo "::warning::hmz's AppArmor profile could not be loaded, so its fence has gaps; the run lists them"
fi
