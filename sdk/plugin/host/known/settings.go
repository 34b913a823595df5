package known

import "hmz.local/sdk/plugin"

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
