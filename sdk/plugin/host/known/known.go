// Package known holds what a host must know of well-known CLIs although their
// adapters are not installed. An adapter needs none of it.
package known

import (
	"slices"

	"hmz.local/sdk/plugin"
)

// SignIns returns each CLI's name, home and credentials, for a fence to hide.
func SignIns() []plugin.Manifest {
	return []plugin.Manifest{
		{Name: "claude", Home: plugin.Home{Env: "CLAUDE_CONFIG_DIR", Default: "~/.claude"}, Credentials: []string{"home/.credentials.json", "home/.claude.json", "user/.claude.json", "config/anthropic"}},
		{Name: "codex", Home: plugin.Home{Env: "CODEX_HOME", Default: "~/.codex"}, Credentials: []string{"home/auth.json"}},
		{Name: "kimi", Home: plugin.Home{Env: "KIMI_CODE_HOME", Default: "~/.kimi-code"}, Credentials: []string{"home/credentials", "home/oauth", "home/config.toml"}},
		{Name: "dsh", Home: plugin.Home{Env: "DSH_HOME", Default: "~/.dsh"}, Credentials: []string{"home/.credentials.yaml", "home/.env"}},
		{Name: "opencode", Home: plugin.Home{Env: "XDG_DATA_HOME", Sub: "opencode", Default: "~/.local/share/opencode"}, Credentials: []string{"home/auth.json", "home/mcp-auth.json"}},
		{Name: "mimo", Home: plugin.Home{Env: "XDG_DATA_HOME", Sub: "mimocode", Default: "~/.local/share/mimocode"}, Credentials: []string{"home/auth.json", "home/mcp-auth.json"}},
		{Name: "grok", Home: plugin.Home{Env: "GROK_HOME", Default: "~/.grok"}, Credentials: []string{"home/auth.json", "home/mcp_credentials.json"}},
		{Name: "pi", Home: plugin.Home{Env: "PI_CODING_AGENT_DIR", Default: "~/.pi/agent"}, Credentials: []string{"home/auth.json", "home/models.json"}},
		{Name: "omp", Home: plugin.Home{Env: "PI_CODING_AGENT_DIR", Default: "~/.omp/agent"}, Credentials: []string{"home/agent.db", "home/agent.db-wal", "home/models.yml", "home/.env", "user/.omp/.env"}},
		{Name: "agy", Credentials: []string{"user/.gemini/antigravity-cli/antigravity-oauth-token"}},
		{Name: "gemini", Home: plugin.Home{Env: "GEMINI_CLI_HOME", Sub: ".gemini", Default: "~/.gemini"}, Credentials: []string{
			"home/oauth_creds.json", "home/gemini-credentials.json", "home/google_accounts.json", "home/mcp-oauth-tokens.json", "home/.env",
		}},
		{Name: "qwen", Home: plugin.Home{Env: "QWEN_HOME", Default: "~/.qwen"}, Credentials: []string{"home/oauth_creds.json", "home/mcp-oauth-tokens.json"}},
		{Name: "cursor-agent", Home: plugin.Home{Env: "CURSOR_CONFIG_DIR", Default: "~/.cursor"}, Credentials: []string{"home/cli-config.json", "user/.cursor/auth.json", "config/cursor/auth.json"}},
		{Name: "mcode", Home: plugin.Home{Env: "MINIMAX_DATA_DIR", Default: "~/.minimax"}, Credentials: []string{"home/config.yaml", "home/auth", "home/codex-auth.json"}},
		{Name: "copilot", Home: plugin.Home{Env: "COPILOT_HOME", Default: "~/.copilot"}, Credentials: []string{"home/config.json", "home/mcp-oauth-config", "home/mcp-secrets"}},
		{Name: "cline", Home: plugin.Home{Env: "CLINE_DIR", Default: "~/.cline"}, Credentials: []string{"home/data/settings/providers.json", "home/data/secrets.json"}},
		{Name: "goose", Credentials: []string{"config/goose/secrets.yaml"}},
		{Name: "glm", Credentials: []string{"config/glm-acp-agent/credentials.json"}},
	}
}

// settings are the files, beside its sign-in, in which a CLI may have a key.
var settings = map[string][]string{
	"claude": {
		"user/.claude.json", "home/.claude.json", "home/.config.json", "home/settings.json", "home/settings.local.json",
		"home/backups", "home/shell-snapshots", "home/session-env",
	},
	"codex":        {"home/config.toml", "home/.env", "home/shell_snapshots"},
	"kimi":         {"home/config.toml", "home/mcp.json"},
	"dsh":          {"home/settings.yaml", "home/cordis.patch.yml"},
	"opencode":     {"config/opencode/opencode.json", "config/opencode/config.json", "user/.opencode/opencode.json"},
	"mimo":         {"config/mimocode/mimocode.json", "config/mimocode/config.json", "user/.mimocode/mimocode.json"},
	"grok":         {"home/config.toml", "home/managed_config.toml", "home/requirements.toml"},
	"pi":           {"home/models.json", "home/settings.json", "home/mcp.json"},
	"omp":          {"home/config.yml", "home/models.yml", "home/models.yaml", "home/models.json", "home/mcp.json", "home/.mcp.json"},
	"agy":          {"user/.gemini/config/mcp_config.json", "user/.gemini/antigravity-cli/settings.json"},
	"gemini":       {"home/settings.json"},
	"qwen":         {"home/settings.json", "home/.env"},
	"cursor-agent": {"user/.cursor/mcp.json"},
	"mcode":        {"home/config.yaml", "home/mcp.json"},
	"copilot":      {"home/settings.json", "home/mcp-config.json"},
	"cline":        {"home/data/settings/global-settings.json", "home/data/settings/cline_mcp_settings.json"},
	"goose":        {"config/goose/config.yaml"},
}

// Settings returns each CLI's name and home, and as Config the places that a fence hides from the agents of the others.
func Settings() []plugin.Manifest {
	all := SignIns()
	for i := range all {
		all[i].Config = settings[all[i].Name]
	}
	return all
}

// aliases are variables that CLIs take for one another.
var aliases = [][2]string{
	{"CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_OAUTH_TOKEN"},
	{"GEMINI_API_KEY", "GOOGLE_API_KEY"},
	{"MOONSHOT_API_KEY", "KIMI_API_KEY"},
	{"OPENAI_BASE_URL", "OPENAI_API_BASE"},
	{"XAI_API_KEY", "GROK_CODE_XAI_API_KEY"},
}

// WithAliases returns the names, sorted, with every variable that a CLI may take for one of them.
func WithAliases(names []string) []string {
	all := slices.Clone(names)
	for _, pair := range aliases {
		if slices.Contains(names, pair[0]) || slices.Contains(names, pair[1]) {
			all = append(all, pair[:]...)
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// FastFactors says how many times as much a model's fast tier costs, where that is not twice.
func FastFactors() map[string]float64 {
	return map[string]float64{"claude-opus-4-6": 6, "claude-opus-4-7": 6, "gpt-5.5": 2.5}
}
