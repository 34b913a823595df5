package main

import (
	"slices"
	"strings"
	"testing"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/plugintest"
)

func testHooks(t *testing.T, config plugintest.Config) {
	raised := make(chan string, 16)
	config.Spec.Hooks = []plugin.Moment{plugin.PermissionRequest, plugin.SubagentStart, plugin.SubagentStop}
	config.Hook = func(hook plugin.Hook) plugin.Verdict {
		raised <- strings.Join(strings.Fields(string(hook.Moment)+" "+hook.Tool+" "+hook.Command+" "+hook.Text), " ")
		return plugin.Verdict{Block: hook.Command == "echo b", Reason: "not b"}
	}
	converse(t, plugintest.Open(t, config), "DELEGATE<<RUN[[echo a]]>> RUN<<echo b>>", "blocked: not b")
	close(raised)
	var got []string
	for hook := range raised {
		got = append(got, hook)
	}
	want := []string{
		"permission_request delegate", "subagent_start RUN[[echo a]]", "permission_request run echo a",
		"subagent_stop a", "permission_request run echo b",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q; want %q", got, want)
	}
}
