// Package known holds what a host must know of well-known CLIs although their
// adapters are not installed. An adapter needs none of it.
package known

import "hmz.local/sdk/plugin"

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
