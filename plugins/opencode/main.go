// Command hmz-plugin-opencode is hmz's adapter for opencode.
//
// The driver is package hmz.local/sdk/plugin/family/opencode. It runs `opencode export` after each
// turn, and again for each sub-agent, at about 2 s each. A resume or a fork imports that file, so a
// conversation can go on under another account.
//
// Outside the gateway retries are silent, and the request for a title is not counted. The
// conformance suite is slow on opencode, so `make test-clis` runs it and CI does not.
package main

import (
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/family/opencode"
)

var cli = opencode.CLI{App: "opencode", Prefix: "OPENCODE_", Gateway: "OPENCODE_GATEWAY_"}

var manifest = plugin.Manifest{
	Name:        "opencode",
	Version:     "0.1.0",
	Description: "opencode, by Anomaly",

	Program:       "opencode",
	Install:       "npm install -g opencode-ai",
	Least:         "1.19.5",
	Tested:        []string{"1.19.5"},
	SelfContained: true,

	// It has no Interactive: its interface runs commands without asking, and no flag changes that.

	// The family adds its own, and Serve what the ways use.
	Hushed: []string{"GEMINI_API_KEY", "GITHUB_TOKEN", "GOOGLE_API_KEY", "OPENCODE_WELLKNOWN"},
	Hosts:  []string{"opencode.ai", "chatgpt.com", "auth.openai.com", "api.githubcopilot.com", "api.mistral.ai"},
	Ways: []plugin.Way{
		opencode.KeyWay("zen", "OpenCode Zen", "OPENCODE_API_KEY"),
		opencode.KeyWay("mistral-key", "Mistral", "MISTRAL_API_KEY"),
	},
	Recipes: []plugin.Recipe{{
		Name: "chat-completions-via-opencode", Description: "any server of the Chat Completions API",
		Source: "no vendor: you give the address", Key: "OPENCODE_GATEWAY_KEY", Keyless: true,
		Caveats: []string{"The model must be able to call tools.", "opencode ignores your own settings and the repository's opencode.json under this account."},
	}},
}

func main() { cli.Serve(manifest) }
