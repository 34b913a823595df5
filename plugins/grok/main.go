// Command hmz-plugin-grok is hmz's adapter for Grok Build. It holds one
// `grok agent stdio` for each conversation.
//
// Under a key account grok speaks only Chat Completions, and it is not known whether all of xAI's
// models take that. A server or a key in config.toml outranks every variable, so the adapter does
// not start grok on such a home; it does not check /etc/grok. There is no way for a server of
// Anthropic's API, since grok takes one only from config.toml.
//
// Only the gateway counts the request for a title. The log has tokens only for a whole turn, so the
// trace has one model call for each turn and model, and a sub-agent is one tool call.
package main

import "hmz.local/sdk/plugin"

const sessionDir = "sessions/*/{id}"

var manifest = plugin.Manifest{
	Name:        "grok",
	Version:     "0.1.0",
	Description: "Grok Build, by xAI",
	Aliases:     []string{"grok-build", "grokbuild"},

	Program:     "grok",
	VersionArgs: []string{"--version"},
	Install:     "npm install -g @xai-official/grok",
	Least:       "1.0.41",
	SignIn:      "grok login",
	Tested:      []string{"1.0.41"},

	Home:        plugin.Home{Env: "GROK_HOME", Default: "~/.grok"},
	Sessions:    []string{sessionDir},
	Credentials: []string{"home/auth.json", "home/mcp_credentials.json"},
	Config: []string{
		"home/config.toml", "home/managed_config.toml", "home/requirements.toml", "home/sandbox.toml", "home/lsp.json",
		"home/trusted_folders.toml", "home/hooks-paths", "home/disabled-hooks", "home/AGENTS.md", "home/bin", "home/agents", "home/commands", "home/hooks",
		"home/installed-plugins", "home/personas", "home/plugins", "home/roles", "home/rules", "home/skills", "home/workflows",
		"work/.grok", "work/.mcp.json", "work/.agents/skills",
		// grok obeys these other programs' files too.
		"work/.claude/settings.json", "work/.claude/settings.local.json", "work/.cursor/hooks.json", "work/.cursor/mcp.json",
	},
	State: []string{"home/installed-plugins/registry.lock"},
	Seeds: map[string]string{"home/config.toml": "[marketplace]\ndefault_skills_installs_purged = true\n"},
	Reads: []string{"user/.agents"},

	SeedDefault: true,

	// Not config.toml: it holds keys and other servers.
	Shared: []string{"AGENTS.md", "lsp.json", "agents", "commands", "hooks", "personas", "plugins", "roles", "rules", "skills", "workflows"},

	// Nothing exported in the shell may outrank an account. Serve adds what the ways and keys use.
	Hushed: []string{
		"GROK_AUTH", "GROK_AUTH_PATH", "GROK_AUTH_PROVIDER_LABEL", "GROK_AUTH_TOKEN_TTL", "GROK_CLI_CHAT_PROXY_BASE_URL",
		"GROK_CONFIG", "GROK_CONFIG_PATH", "GROK_DEFAULT_MODEL", "GROK_DEPLOYMENT_KEY", "GROK_GATEWAY_API_BACKEND", "GROK_MODELS_LIST_URL",
		"GROK_OAUTH2_CLIENT_ID", "GROK_OAUTH2_ISSUER", "GROK_OIDC_AUDIENCE", "GROK_OIDC_SCOPES",
	},
	Ways:    ways,
	Keys:    []plugin.Key{{Variable: apiKey, Bearer: true}, {Variable: "GROK_CODE_XAI_API_KEY", Bearer: true}},
	Catalog: plugin.Catalog{Args: []string{"models"}, Pattern: `(?m)^ +[*-] (\S+)`},
	Rivals:  rivals(),

	Endpoint:        apiURL,
	EndpointAliases: []string{modelsURL},
	DefaultURL:      "https://api.x.ai",
	Dialect:         plugin.ChatCompletions,
	Hosts:           []string{"cli-chat-proxy.grok.com", "auth.x.ai", "api.x.ai"},

	Efforts:      []string{"low", "medium", "high", "xhigh"},
	Capabilities: []plugin.Capability{plugin.CanResume, plugin.CanFork, plugin.CanInterrupt, plugin.CanCount, plugin.CanMCP},
}

func main() { plugin.Serve(manifest, open, plugin.WithTracer(trace), plugin.WithKeys(keyUse)) }
