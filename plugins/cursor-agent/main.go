// Command hmz-plugin-cursor-agent is hmz's adapter for the Cursor CLI. It holds
// one `cursor-agent acp` for each conversation.
//
// The real CLI was never run; the tests use a stand-in. The protocol and the flags follow stored
// copies of cursor.com/docs/cli/acp and /docs/cli/reference/parameters. The paths and
// CURSOR_API_ENDPOINT are from other people's notes.
//
// It is not known whether the CLI starts with cli-config.json read-only, or whether a key outranks
// the user's sign-in. Cursor's API is its own, so the gateway cannot stand in front of it.
package main

import (
	"context"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/acp"
	"hmz.local/sdk/plugin/failure"
)

const (
	keyVar   = "CURSOR_API_KEY"
	tokenVar = "CURSOR_AUTH_TOKEN"
)

var askKey = plugin.AskKey(keyVar)

var manifest = plugin.Manifest{
	Name:        "cursor-agent",
	Version:     "0.1.0",
	Description: "the Cursor CLI, by Anysphere",
	Aliases:     []string{"cursor-cli"},

	Program:     "cursor-agent",
	VersionArgs: []string{"--version"},
	Install:     "curl -fsS https://cursor.com/install | bash",
	SignIn:      "cursor-agent login",

	Home:        plugin.Home{Env: "CURSOR_CONFIG_DIR", Default: "~/.cursor"},
	Credentials: []string{"home/cli-config.json", "user/.cursor/auth.json", "config/cursor/auth.json"},
	Keychain:    true,
	// The variable is documented to move only cli-config.json, so the rest is named under ~.
	State: []string{"user/.cursor"},
	Config: []string{
		"home/cli-config.json", "user/.cursor/cli-config.json", "config/cursor/cli-config.json",
		"user/.cursor/mcp.json", "user/.cursor/hooks.json", "user/.cursor/hooks", "user/.cursor/sandbox.json", "user/.cursor/permissions.json",
		"user/.cursor/rules", "user/.cursor/skills", "user/.cursor/agents", "user/.cursor/commands", "user/.cursor/plugins", "user/.cursor/extensions",
		"work/.cursor", "work/.agents/skills",
	},
	Seeds: map[string]string{
		"home/cli-config.json": `{"version":1,"editor":{"vimMode":false},"permissions":{"allow":[],"deny":[]}}`,
	},
	Reads: []string{"user/.agents"},

	Hushed: []string{"CURSOR_API_BASE_URL", "CURSOR_API_URL", tokenVar, "CURSOR_LOCAL_AGENT_API_KEY"},
	// There is no way to log in. The sign-in is kept outside the home, so an account's would replace the user's own.
	Ways: []plugin.Way{
		{Name: "key", Help: "a Cursor API key", Asks: []plugin.Ask{askKey}},
		{Name: "cursor-gateway", Help: "another server of Cursor's own API", Asks: []plugin.Ask{
			{Variable: "CURSOR_API_ENDPOINT", Prompt: "The server's URL"}, askKey,
		}},
	},
	// No Hosts: its web search goes through the model's, so an offline role would not be offline.

	Capabilities: []plugin.Capability{plugin.CanResume, plugin.CanInterrupt, plugin.CanAsk},
}

func open(ctx context.Context, host plugin.Host, spec plugin.Spec) (plugin.Session, error) {
	if spec.Account && !spec.Sets(keyVar) && !spec.Sets(tokenVar) {
		return nil, failure.New(failure.Refused, "this account has no key, so cursor-agent would use your own sign-in; use one made by `hmz account add --way key`")
	}
	args := []string{"--force"}
	if spec.Fenced {
		args = append(args, "--sandbox", "disabled")
	}
	// No Authenticate: a key or a sign-in needs none, and without one it waits for a browser.
	return acp.Open(ctx, host, spec, acp.Quirks{
		Command: plugin.Command{Args: append(args, "acp")}, SlashCommands: true, Request: person{host}.answer,
	})
}

func main() { plugin.Serve(manifest, open) }
