// Command hmz-plugin-kimi is hmz's adapter for Kimi Code. It holds one `kimi acp`
// for each conversation, and reads from kimi's log what the protocol leaves out.
//
// kimi takes hooks only from files in its home. So while a flow listens, NODE_OPTIONS loads a
// script that adds a temporary plugin to what kimi reads, and no file changes. A hook blocks after
// 570 s, because at 600 s kimi would run the tool. permission_request is not offered, since kimi's
// requests leave out the tool's arguments.
//
// No variable overrides [secondary_model] in config.toml, so under a key account the adapter does
// not start kimi on a home that has one. The gateway keeps a provider's written api_key if it has a
// base_url and the type kimi, openai, openai_responses or anthropic. A service with the same key,
// such as the web search, then fails.
//
// Never run: the last two of those types, `kimi login`, and kimi's native build.
package main

import "hmz.local/sdk/plugin"

var manifest = plugin.Manifest{
	Name:        "kimi",
	Version:     "0.1.0",
	Description: "Kimi Code, by Moonshot AI",
	Aliases:     []string{"kimi-code"},

	Program:     "kimi",
	VersionArgs: []string{"--version"},
	Install:     "npm install -g @moonshot-ai/kimi-code",
	SignIn:      "kimi login",
	Tested:      []string{"2.1.0"},

	Home:        plugin.Home{Env: "KIMI_CODE_HOME", Default: "~/.kimi-code"},
	Sessions:    []string{"sessions/*/{id}"},
	Credentials: []string{"home/credentials", "home/oauth", "home/config.toml"}, // the last may hold keys
	Config: []string{
		"home/config.toml", "home/tui.toml", "home/mcp.json", "home/AGENTS.md", "home/SYSTEM.md",
		"home/agents", "home/skills", "home/plugins", "home/hooks",
		"work/.kimi-code/local.toml", "work/.kimi-code/mcp.json", "work/.kimi-code/agents", "work/.kimi-code/skills",
		"work/.mcp.json", "work/.agents/skills", "work/.agents/agents",
	},
	Reads: []string{"user/.agents"},

	// Nothing exported in the shell may outrank an account. Serve adds what the ways and keys use.
	Hushed: []string{
		"KIMI_API_KEY", "KIMI_BASE_URL", "KIMI_REGISTRY_API_KEY", "MOONSHOT_API_KEY",
		"KIMI_CODE_BASE_URL", "KIMI_CODE_CUSTOM_HEADERS", "KIMI_CODE_OAUTH_HOST", "KIMI_OAUTH_HOST", "KIMI_REGION",
		"KIMI_MODEL_ADAPTIVE_THINKING", "KIMI_MODEL_CAPABILITIES", "KIMI_MODEL_DISPLAY_NAME", "KIMI_MODEL_MAX_COMPLETION_TOKENS",
		"KIMI_MODEL_MAX_CONTEXT_SIZE", "KIMI_MODEL_MAX_OUTPUT_SIZE", "KIMI_MODEL_MAX_TOKENS", "KIMI_MODEL_REASONING_KEY",
		"KIMI_MODEL_TEMPERATURE", "KIMI_MODEL_THINKING_EFFORT", "KIMI_MODEL_THINKING_KEEP", "KIMI_MODEL_TOP_P",
		"KIMI_SECONDARY_MODEL", "KIMI_WEB_FETCH_API_KEY", "KIMI_WEB_SEARCH_API_KEY",
	},
	Ways:    ways,
	Catalog: plugin.Catalog{Args: []string{"provider", "list", "--json"}, Path: "models"},
	Rivals: []plugin.Rival{{
		File: "config.toml", Pattern: `(?m)^[\x{FEFF}\t \["']*secondary(_m|M)odel\b`, Setting: "[secondary_model]",
	}},
	Keys: []plugin.Key{{Variable: modelKey, Bearer: true}},
	// Not config.toml: it holds keys and other providers, and a sign-in rewrites it.
	Shared: []string{"tui.toml", "mcp.json", "AGENTS.md", "SYSTEM.md", "agents", "skills", "plugins", "hooks"},

	Endpoint:   modelURL,
	DefaultURL: "https://api.moonshot.ai",
	Dialect:    plugin.ChatCompletions,
	Hosts:      []string{"api.kimi.com", "auth.kimi.com", "api.kimi.ai", "auth.kimi.ai", "api.moonshot.ai", "api.moonshot.cn"},

	// Each model takes only some of these.
	Efforts: []string{"off", "on", "low", "medium", "high", "xhigh", "max"},
	Capabilities: []plugin.Capability{
		plugin.CanResume, plugin.CanFork, plugin.CanInterrupt, plugin.CanCount,
		plugin.CanMCP, plugin.PreToolUse, plugin.SubagentStart, plugin.SubagentStop,
	},
	HookServer: true,
}

func main() { plugin.Serve(manifest, open, plugin.WithTracer(trace), plugin.WithKeys(keyUse)) }
