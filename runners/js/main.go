// Command hmz-runner-js runs Claude Code's workflow scripts as flows. docs/reference/workflows.md describes them.
//
// A prompt without a schema gets one more line, which says that a script reads the answer. workflow() seeks a name beside
// the calling script first. In English, a number's toLocaleString takes minimumFractionDigits and maximumFractionDigits,
// and localeCompare takes numeric and sensitivity. Other options throw.
package main

import (
	"runtime/debug"

	"hmz.local/sdk/plugin/runner"
)

const (
	workflowFolder = ".claude/workflows"
	agentFolder    = ".claude/agents"
)

func main() {
	debug.SetMaxStack(256 << 20) // so that a script which nests without end fails soon
	runner.Main(runner.Program{
		Manifest: runner.Manifest{
			Name:      "js",
			Language:  "JavaScript",
			Version:   "0.1.0",
			Resume:    runner.Replay,
			Extension: ".js",
			Folders:   []string{workflowFolder, "~/" + workflowFolder},
			Reads:     []string{agentFolder, "~/" + agentFolder, workflowFolder, "~/" + workflowFolder},
		},
		Describe: describe,
		Run:      func(conn *runner.Conn) error { return serve(conn, defaultLimits) },
	})
}

func serve(conn *runner.Conn, limits limits) error {
	guard := newGuard(limits)
	defer guard.close()
	return runner.LockStep(conn, func(call *runner.Call) runner.Running { return newRun(call, guard) })
}
