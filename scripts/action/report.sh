#!/usr/bin/env bash
# Writes the job summary of the run in RUN_FOLDER, and exports its epic, however it has ended.
set -euo pipefail

# Indented lines are a code block in Markdown, so that no agent's words become a link or a picture.
# GitHub drops a summary of over 1 MiB.
as_text() { tr -d '\r' | cut -b 1-500 | sed -n '1,1000s/^/    /p'; }

# The newest epic is this run's unless it was there before. A run that was killed has written no result.
hmz epic list --limit 1 --json >"$RUN_FOLDER/after.json"
epic=$(jq -r '.[0].name // ""' "$RUN_FOLDER/after.json")
state=$(jq -r '.[0].state' "$RUN_FOLDER/after.json")
if [ "$epic" = "$(jq -r '.[0].name // ""' "$RUN_FOLDER/before.json")" ]; then
	epic=
	state=refused
fi
printf 'epic=%s\nstate=%s\n' "$epic" "$state" >>"$GITHUB_OUTPUT"
printf '## hmz: %s\n\n' "$state" >>"$GITHUB_STEP_SUMMARY"

if [ -z "$epic" ]; then
	{ jq -r .reason "$RUN_FOLDER/result.json" 2>/dev/null || echo "The log of the step says why."; } | as_text >>"$GITHUB_STEP_SUMMARY"
	exit
fi
archive=$(hmz epic export "$epic" --output "$RUN_FOLDER")
echo "archive=$archive" >>"$GITHUB_OUTPUT"
hmz epic show "$epic" | as_text >>"$GITHUB_STEP_SUMMARY"
