// Command hmz-plugin-mcode is hmz's adapter for MiniMax Code. It holds one
// `mcode acp` for each conversation.
//
// mcode reports tokens at a turn's end, without its requests for a title, and none for a turn that
// fails. It reports no retries. Conversations stay in its database, so a trace has only the events.
// It calls its tools from a program, run_code, so the events have that call and then each call that
// it makes.
//
// Only 0.9.3 was run, so the manifest names no least version. The install script was never run, and
// the names of the MCP and plugin files are from other people's notes.
package main

import "hmz.local/sdk/plugin"

const (
	// mcode reads neither by itself. The adapter puts them in its configuration.
	keyVariable = "MINIMAX_API_KEY"
	urlVariable = "MCODE_GATEWAY_URL"

	globalURL = "https://api.minimax.io/anthropic"
	chinaURL  = "https://api.minimaxi.com/anthropic"
)

var manifest = plugin.Manifest{
	Name:        "mcode",
	Version:     "0.1.0",
	Description: "MiniMax Code, by MiniMax",
	Aliases:     []string{"minimax", "minimax-code"},

	Program:     "mcode",
	VersionArgs: []string{"--version"},
	Install:     "curl -fsSL https://filecdn.minimax.chat/public/install.sh | bash",
	SignIn:      "mcode login --region global",
	Tested:      []string{"0.9.3"},

	Home:        plugin.Home{Env: "MINIMAX_DATA_DIR", Default: "~/.minimax"},
	Credentials: []string{"home/auth", "home/config.yaml", "home/codex-auth.json"},
	Config: []string{
		"home/config.yaml", "home/mcp.json", "home/mcp/mcp.json", "home/AGENTS.md", "home/skills", "home/plugins",
		"work/.mcp.json", "work/.minimax/skills", "work/.agents/skills", "work/.claude/skills",
		"home/bin", "home/shims", // these lead the PATH of its commands
	},
	Restores: []string{
		"home/bin/mavis-trash", "home/shims/rm",
		"home/shims/account-hold/mcode-tools", "home/shims/account-hold/mcode-tools-cn", "home/shims/account-hold/mcode-tools-global",
	},
	Reads:  []string{"user/.agents", "user/.minimax-code"}, // the second is its installation, with a Node.js
	Shared: []string{"mcp.json", "AGENTS.md", "skills", "plugins"},

	Hushed: []string{
		"MCODE_API_BASE_URL", "MCODE_AUTH_BASE_URL", "MCODE_AUTH_PROVIDER", "MCODE_CLIENT_ID", "MCODE_REGION",
		"MCODE_GATEWAY_FORMAT", "MCODE_GATEWAY_MODEL", "MCODE_PROVIDER_API_KEY", "MINIMAX_CN_API_KEY",
	},
	Ways: []plugin.Way{
		{Name: "login", Help: "sign in with a global account", Login: []string{"login", "--region", "global"}},
		{Name: "login-cn", Help: "sign in with an account of mainland China", Login: []string{"login", "--region", "cn"}},
		keyWay("key", "a MiniMax API key of the global platform", map[string]string{"MAVIS_REGION": "en"}),
		keyWay("key-cn", "a MiniMax API key of mainland China", map[string]string{"MAVIS_REGION": "cn", urlVariable: chinaURL}),
	},
	Keys:       []plugin.Key{{Variable: keyVariable}},
	Endpoint:   urlVariable,
	DefaultURL: globalURL,
	Dialect:    plugin.AnthropicMessages,
	// No Hosts: a sign-in's web search goes through the model's, so an offline role would not be offline.

	// Each model takes only some of these.
	Efforts:      []string{"low", "medium", "high", "xhigh", "max"},
	Capabilities: []plugin.Capability{plugin.CanResume, plugin.CanFork, plugin.CanInterrupt, plugin.CanCount, plugin.CanMCP},
}

func keyWay(name, help string, sets map[string]string) plugin.Way {
	// An account of the first release has its key in the former variable, and in its config.yaml. hmz moves that key to the
	// gateway.
	key := plugin.Ask{Variable: keyVariable, Formerly: "MCODE_PROVIDER_API_KEY", Prompt: "API key", Secret: true}
	return plugin.Way{Name: name, Help: help, Asks: []plugin.Ask{key}, Sets: sets}
}

func main() { plugin.Serve(manifest, open, plugin.WithKeys(keyUse)) }
