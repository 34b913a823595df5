// Command hmz-plugin-omp is hmz's adapter for Oh My Pi. It holds one `omp --mode rpc` for each conversation.
package main

import (
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/family/pi"
)

var manifest = pi.Manifest(plugin.Manifest{
	Name:        "omp",
	Version:     "0.1.0",
	Description: "Oh My Pi, by Stencil Labs",
	Aliases:     []string{"oh-my-pi"},

	Program: "omp",
	Install: "npm install -g bun @oh-my-pi/pi-coding-agent",
	Least:   "18.2.3",
	SignIn:  "omp auth-broker login",
	Tested:  []string{"18.2.3"},

	Home:        plugin.Home{Env: "PI_CODING_AGENT_DIR", Default: "~/.omp/agent"},
	Sessions:    []string{"sessions/*/*_{id}"}, // sub-agents' logs, and long outputs
	Credentials: []string{"home/agent.db", "home/agent.db-wal", "home/models.yml", "home/.env"},
	Config: []string{
		"home/config.yml", "home/config.yaml", "home/settings.json", "home/models.yml", "home/models.yaml", "home/models.json",
		"home/.env", "home/mcp.json", "home/.mcp.json", "home/ssh.json", "home/lsp.json", "home/AGENTS.md", "home/RULES.md",
		"home/SYSTEM.md", "home/APPEND_SYSTEM.md", "home/agents", "home/commands", "home/extensions", "home/hooks",
		"home/instructions", "home/modules", "home/prompts", "home/rules", "home/skills", "home/tools",
		"user/.omp/plugins", "user/.omp/.env",
		"work/.omp", "work/.mcp.json", "work/mcp.json", "work/.agent", "work/.agents",
		// omp also takes tools, hooks and servers from other agents' folders.
		"work/.claude/settings.json", "work/.claude/mcp.json", "work/.claude/.mcp.json", "work/.claude/commands", "work/.claude/extensions",
		"work/.claude/hooks", "work/.claude/skills", "work/.claude/tools",
		"work/.codex/config.toml", "work/.codex/commands", "work/.codex/extensions", "work/.codex/hooks", "work/.codex/prompts",
		"work/.codex/skills", "work/.codex/tools",
		"work/.cursor", "work/.gemini", "work/.opencode", "work/opencode.json",
		"work/.windsurf", "work/.vscode/mcp.json",
	},
	SharedConfig: []string{"work/bunfig.toml"}, // bun runs what it preloads
	Reads:        []string{"user/.agents", "user/.omp/natives"},

	Hushed: hushed,
	Clouds: []plugin.Cloud{{Switch: "CLAUDE_CODE_USE_FOUNDRY", Endpoint: "FOUNDRY_BASE_URL"}},
	// Not config.yml or models.yml, which can choose another provider.
	Shared:  []string{"AGENTS.md", "RULES.md", "SYSTEM.md", "mcp.json", "agents", "commands", "extensions", "hooks", "prompts", "rules", "skills", "tools"},
	Catalog: plugin.Catalog{Args: []string{"models", "--json"}, Path: "models.selector"},
})

func main() {
	plugin.Serve(manifest, open, plugin.WithTracer(pi.Trace), plugin.WithKeys(pi.KeyUse(manifest)))
}
