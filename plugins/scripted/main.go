// Command hmz-plugin-scripted is the adapter of an agent that follows a script
// instead of a model. It serves the demo and tests, and is the adapter to copy.
//
// One binary holds two programs. This package is the adapter: main.go states
// its facts and session.go speaks to its CLI. Package agent is that CLI, which
// a real adapter would not contain.
package main

import (
	"os"

	"hmz.local/plugins/scripted/internal/agent"
	"hmz.local/sdk/plugin"
)

var manifest = plugin.Manifest{
	Name:        "scripted",
	Version:     agent.Version,
	Description: "An agent that follows a script: no model, no key, no network",

	Program:       "hmz-plugin-scripted",
	VersionArgs:   []string{"agent", "--version"},
	Install:       "make build",
	SelfContained: true,
	Tested:        []string{agent.Version},

	Home:        plugin.Home{Env: agent.HomeVar, Default: "~/" + agent.DefaultHome},
	Shell:       plugin.Shell{Variable: agent.ShellVar},
	Sessions:    []string{"sessions/{id}.jsonl"},
	Credentials: []string{"home/" + agent.SignIn},

	// Only the directive MODEL asks a server, and there is none by default.
	Endpoint:  agent.URLVar,
	Dialect:   plugin.ChatCompletions,
	Modelless: true,
	Keys:      []plugin.Key{{Variable: agent.KeyVar, Bearer: true}},
	Catalog:   plugin.Catalog{Args: []string{"agent", "--models"}, Path: "models"},
	Ways: []plugin.Way{
		{Name: "key", Help: "a Chat Completions server and its key", Asks: []plugin.Ask{
			plugin.AskKey(agent.KeyVar),
			{Variable: agent.URLVar, Prompt: "The server's URL"},
		}},
		{Name: "login", Help: "type any word, which the agent keeps in its home", Login: []string{"agent", "--login"}},
	},

	// Without CanSchema, the host asks for JSON in the prompt and finds it in
	// the answer.
	Capabilities: []plugin.Capability{
		plugin.CanResume, plugin.CanFork, plugin.CanSteer, plugin.CanInterrupt, plugin.CanAsk, plugin.CanCount, plugin.CanPursue,
		plugin.CanMCP, plugin.PreToolUse, plugin.PermissionRequest, plugin.SubagentStart, plugin.SubagentStop,
	},
}

func main() {
	if len(os.Args) > 1 && os.Args[1] == "agent" {
		os.Exit(agent.Main(os.Args[2:]))
	}
	plugin.Serve(manifest, open, plugin.WithTracer(trace), plugin.WithKeys(keyUse))
}

// keyUse keeps an exported key in the gateway. This CLI has no settings that could name another server.
// With no server the key is left alone, so that a flow's test can see where a CLI's variable goes.
func keyUse(survey plugin.Survey) plugin.KeyUse {
	return plugin.KeyUse{Routes: manifest.RouteByVariable(survey, "").Routes}
}
