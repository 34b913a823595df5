// Command hmz-plugin-pi is hmz's adapter for pi. It holds one `pi --mode rpc` for each conversation.
package main

import (
	"context"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/family/pi"
)

var manifest = pi.Manifest(plugin.Manifest{
	Name:        "pi",
	Version:     "0.1.0",
	Description: "pi, by Earendil Works",

	Program: "pi",
	Install: "npm install -g @earendil-works/pi-coding-agent",
	Least:   "1.0.4", // the first with every flag that is used here
	SignIn:  "pi auth login PROVIDER",
	Tested:  []string{"1.10.0"},

	Home:        plugin.Home{Env: "PI_CODING_AGENT_DIR", Default: "~/.pi/agent"},
	Credentials: []string{"home/auth.json", "home/auth.json.lock", "home/models.json"}, // the last may hold keys
	Config: []string{
		"home/settings.json", "home/models.json", "home/mcp.json", "home/trust.json", "home/keybindings.json",
		"home/AGENTS.md", "home/AGENTS.MD", "home/AGENTS.override.md", "home/CLAUDE.md", "home/CLAUDE.MD",
		"home/SYSTEM.md", "home/APPEND_SYSTEM.md",
		"home/extensions", "home/skills", "home/prompts", "home/npm", "home/git", "home/bin",
		"work/.pi", "work/.agents/skills",
	},
	Reads: []string{"user/.agents"},

	Hushed: hushed,
	Ways:   []plugin.Way{{Name: "login", Help: "start pi, for you to type /login and then /quit", Login: []string{"--no-session"}}},
	// Not models.json, which holds keys, or settings.json, whose packages are installed in the user's home.
	Shared: []string{"AGENTS.md", "SYSTEM.md", "APPEND_SYSTEM.md", "mcp.json", "trust.json", "extensions", "skills", "prompts"},
	Catalog: plugin.Catalog{
		Args:  []string{"--mode", "rpc", "--no-session", "--no-mcp", "--offline"},
		Input: `{"type":"get_available_models"}` + "\n",
		Path:  "data.models.id",
	},
	Skills: ".",
})

var cli = pi.CLI{Name: "pi", ResumeFlag: "--session", VariableMark: "$", Settled: "agent_settled"}

func open(ctx context.Context, host plugin.Host, spec plugin.Spec) (plugin.Session, error) {
	args := []string{"--offline"} // no updates or downloads; the model is still reached
	if spec.Skills != "" {
		args = append(args, "--skill", spec.Skills)
	}
	return cli.Open(ctx, host, spec, plugin.Command{Args: args})
}

func main() {
	plugin.Serve(manifest, open, plugin.WithTracer(pi.Trace), plugin.WithKeys(pi.KeyUse(manifest)))
}
