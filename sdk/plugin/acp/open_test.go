package acp_test

import (
	"testing"
	"time"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

const (
	models = `{"id":"m","name":"Model","category":"model","type":"select","currentValue":"a","options":[` +
		`{"group":"g","name":"G","options":[{"value":"a","name":"Small"},{"value":"b","name":"Large"}]}]}`
	efforts = `{"id":"e","name":"Effort","category":"thought_level","type":"select","currentValue":"low",` +
		`"options":[{"value":"low","name":"Low"},{"value":"high","name":"High"}]}`
)

// chooser offers efforts only once a model is chosen.
var chooser = script{
	"session/new":               {result(`{"sessionId":"s1","configOptions":[{"type":"dial","id":"x"},` + models + `]}`)},
	"session/set_config_option": {result(`{"configOptions":[` + models + `,` + efforts + `]}`)},
}

func TestOpen(t *testing.T) {
	replay := []string{say("OLD"), result("null")}
	for name, c := range map[string]struct {
		spec  plugin.Spec
		lines script
		sent  []string
	}{
		"no MCP servers": {sent: []string{"session/new", `"mcpServers":[]`, `"cwd":"/work"`}},
		"load": {
			plugin.Spec{Resume: "s1"},
			script{"initialize": announce(`{"loadSession":true}`), "session/load": replay},
			[]string{"session/load", `"mcpServers":[]`},
		},
		"resume before load": {
			plugin.Spec{Resume: "s1"},
			script{"initialize": announce(`{"loadSession":true,"sessionCapabilities":{"resume":{}}}`), "session/resume": replay},
			[]string{"session/resume", `"mcpServers":[]`},
		},
		"fork": {
			plugin.Spec{Resume: "s0", Fork: true},
			script{"initialize": announce(`{"sessionCapabilities":{"fork":{}}}`), "session/fork": {say("OLD"), result(`{"sessionId":"s1"}`)}},
			[]string{"session/prompt", `"s1"`},
		},
		"a model by its name": {plugin.Spec{Model: "large"}, chooser, []string{`"configId":"m"`, `"value":"b"`}},
		"the model's effort":  {plugin.Spec{Model: "b", Effort: "high"}, chooser, []string{`"configId":"e"`, `"value":"high"`}},
		"the older list of models": {
			plugin.Spec{Model: "b"},
			script{
				"session/new":       {result(`{"sessionId":"s1","models":{"availableModels":[{"modelId":"b","name":"B"}]}}`)},
				"session/set_model": {result("{}")},
			},
			[]string{"session/set_model", `"modelId":"b"`},
		},
	} {
		t.Run(name, func(t *testing.T) {
			answer, agent, err := run(t, c.spec, c.lines)
			if err != nil || answer != "NEW" || len(agent.events) != 1 || !agent.wasSent(c.sent...) {
				t.Errorf("answer %q, error %v, events %v, after %q; want NEW alone, after %q", answer, err, agent.events, agent.heard, c.sent)
			}
		})
	}
}

func TestOpenFails(t *testing.T) {
	loads := func(reply string) script {
		return script{"initialize": announce(`{"loadSession":true}`), "session/load": {refusal(reply)}}
	}
	for name, c := range map[string]struct {
		spec  plugin.Spec
		lines script
		kind  failure.Kind
		words string
	}{
		"no answer":          {plugin.Spec{Patience: 300 * time.Millisecond}, script{"session/new": nil}, failure.Timeout, "session/new"},
		"not an agent":       {lines: script{"initialize": {"usage: odd [flags]", exit}}, kind: failure.Failed, words: "last words"},
		"another protocol":   {lines: script{"initialize": {result(`{"protocolVersion":2}`)}}, kind: failure.Unsupported, words: "version 2"},
		"no id":              {lines: script{"session/new": {result(`{}`)}}, kind: failure.Failed, words: "no id"},
		"signed out":         {lines: script{"session/new": {refusal(`{"code":-32000,"message":"No"}`)}}, kind: failure.Refused, words: "Log in"},
		"cannot resume":      {plugin.Spec{Resume: "s1"}, nil, failure.Lost, "cannot resume"},
		"no MCP over HTTP":   {plugin.Spec{MCP: []plugin.MCPServer{{Name: "flow"}}}, nil, failure.Unsupported, "no MCP server"},
		"cannot fork":        {plugin.Spec{Resume: "s1", Fork: true}, nil, failure.Unsupported, "cannot fork"},
		"unknown id":         {plugin.Spec{Resume: "s1"}, loads(`{"code":-32002,"message":"Not found"}`), failure.Lost, "Not found"},
		"resume, signed out": {plugin.Spec{Resume: "s1"}, loads(`{"code":-32000,"message":"No"}`), failure.Refused, "Log in"},
		"unknown model":      {plugin.Spec{Model: "c"}, chooser, failure.Retired, "use one of: a, b"},
		"unknown effort":     {plugin.Spec{Model: "a", Effort: "max"}, chooser, failure.Unsupported, "use one of: low, high"},
		"no models":          {plugin.Spec{Model: "a"}, nil, failure.Unsupported, "leave out /a"},
		"no efforts":         {plugin.Spec{Effort: "low"}, chooser, failure.Unsupported, "leave out :low"},
	} {
		t.Run(name, func(t *testing.T) {
			_, _, err := open(t, c.spec, c.lines)
			wantFailure(t, err, c.kind, c.words)
		})
	}
}
