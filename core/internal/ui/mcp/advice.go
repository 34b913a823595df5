package mcp

import (
	"strings"

	"hmz.local/core/internal/ui/advice"
)

// startAdvice names the arguments of start_run that stand for flags.
var startAdvice = advice.Table{
	{"add -a ", `name its CLI in "agents", as ["ROLE=CLI"], or as ["CLI"] for every role`},
	{"add -b ", `give "budget", such as {"duration": "1h"}`},
	{"without -p ", `resume without that key in "params"`},
	{"-p ", `give it in "params"`},
	{"--task-file", `give "task"`},
	{"--resume=", `name that run in "resume"`},
}

// inToolWords rewrites a message about starting a run that was written for the command line.
func inToolWords(message string) string {
	return strings.NewReplacer("--at ", `"at" `, "`hmz plugin list` shows the CLIs", "list_flows shows the CLIs").Replace(startAdvice.Rewrite(message))
}
