package plugin

import "slices"

// KnownSignIns returns the names, homes and credentials of well-known CLIs, so
// that a host can hide a sign-in although the CLI's adapter is not installed.
func KnownSignIns() []Manifest {
	return []Manifest{
		{Name: "claude", Home: Home{Env: "CLAUDE_CONFIG_DIR", Default: "~/.claude"}, Credentials: []string{"home/.credentials.json", "home/.claude.json", "user/.claude.json", "config/anthropic"}},
		{Name: "codex", Home: Home{Env: "CODEX_HOME", Default: "~/.codex"}, Credentials: []string{"home/auth.json"}},
		{Name: "kimi", Home: Home{Env: "KIMI_CODE_HOME", Default: "~/.kimi-code"}, Credentials: []string{"home/credentials", "home/oauth", "home/config.toml"}},
		{Name: "dsh", Home: Home{Env: "DSH_HOME", Default: "~/.dsh"}, Credentials: []string{"home/.credentials.yaml", "home/.env"}},
		{Name: "opencode", Home: Home{Env: "XDG_DATA_HOME", Sub: "opencode", Default: "~/.local/share/opencode"}, Credentials: []string{"home/auth.json", "home/mcp-auth.json"}},
		{Name: "mimo", Home: Home{Env: "XDG_DATA_HOME", Sub: "mimocode", Default: "~/.local/share/mimocode"}, Credentials: []string{"home/auth.json", "home/mcp-auth.json"}},
		{Name: "grok", Home: Home{Env: "GROK_HOME", Default: "~/.grok"}, Credentials: []string{"home/auth.json", "home/mcp_credentials.json"}},
		{Name: "pi", Home: Home{Env: "PI_CODING_AGENT_DIR", Default: "~/.pi/agent"}, Credentials: []string{"home/auth.json", "home/models.json"}},
		{Name: "omp", Home: Home{Env: "PI_CODING_AGENT_DIR", Default: "~/.omp/agent"}, Credentials: []string{"home/agent.db", "home/agent.db-wal", "home/models.yml", "home/.env", "user/.omp/.env"}},
		{Name: "agy", Credentials: []string{"user/.gemini/antigravity-cli/antigravity-oauth-token"}},
		{Name: "gemini", Home: Home{Env: "GEMINI_CLI_HOME", Sub: ".gemini", Default: "~/.gemini"}, Credentials: []string{
			"home/oauth_creds.json", "home/gemini-credentials.json", "home/google_accounts.json", "home/mcp-oauth-tokens.json", "home/.env",
		}},
		{Name: "qwen", Home: Home{Env: "QWEN_HOME", Default: "~/.qwen"}, Credentials: []string{"home/oauth_creds.json", "home/mcp-oauth-tokens.json"}},
		{Name: "cursor-agent", Home: Home{Env: "CURSOR_CONFIG_DIR", Default: "~/.cursor"}, Credentials: []string{"home/cli-config.json", "user/.cursor/auth.json", "config/cursor/auth.json"}},
		{Name: "mcode", Home: Home{Env: "MINIMAX_DATA_DIR", Default: "~/.minimax"}, Credentials: []string{"home/config.yaml", "home/auth", "home/codex-auth.json"}},
		{Name: "copilot", Home: Home{Env: "COPILOT_HOME", Default: "~/.copilot"}, Credentials: []string{"home/config.json", "home/mcp-oauth-config", "home/mcp-secrets"}},
		{Name: "cline", Home: Home{Env: "CLINE_DIR", Default: "~/.cline"}, Credentials: []string{"home/data/settings/providers.json", "home/data/secrets.json"}},
		{Name: "goose", Credentials: []string{"config/goose/secrets.yaml"}},
		{Name: "glm", Credentials: []string{"config/glm-acp-agent/credentials.json"}},
	}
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
