#!/usr/bin/env bash
# Runs the flow that the action's inputs describe, and exits as hmz does.
set -euo pipefail

folder=$(mktemp -d "$RUNNER_TEMP/hmz-run.XXXXXX")
hmz epic list --limit 1 --json >"$folder/before.json"
echo "folder=$folder" >>"$GITHUB_OUTPUT"

args=(--flow="$INPUT_FLOW" --human=away --result="$folder/result.json")
# add PREFIX LINES adds one argument for each line that is not blank.
add() {
	while read -r line; do
		[ -z "$line" ] || args+=("$1$line")
	done <<<"$2"
}
add --agents= "$INPUT_AGENTS"
add --params= "$INPUT_PARAMS"
add --budget= "$INPUT_BUDGET"
add "" "$INPUT_OPTIONS"
if [ -n "$INPUT_TASK" ]; then
	printf %s "$INPUT_TASK" >"$folder/task"
	args+=(--task-file="$folder/task")
fi
unset "${!INPUT_@}"

# The runner obeys lines such as ::error:: in a step's output, and agents write much of this one.
token=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
echo "::stop-commands::$token"
trap 'printf "\n::%s::\n" "$token"' EXIT

# The runner signals only this shell when the job is cancelled. hmz must hear of it, to close its epic.
hmz exec "${args[@]}" </dev/null 2>&1 &
pid=$!
trap 'kill -TERM $pid' INT TERM
while true; do
	status=0
	wait $pid || status=$?
	kill -0 $pid 2>/dev/null || exit $status
done
