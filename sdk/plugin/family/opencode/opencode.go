// Package opencode drives opencode and its forks. It holds one `acp` process for
// each conversation. That protocol gives only the last request's tokens, and no HTTP
// status, so after each turn the CLI also exports the conversation from its store.
package opencode

import (
	"slices"

	"hmz.local/sdk/plugin"
)

// exports is the folder, under the CLI's home, for the exports of one conversation and its sub-agents.
const exports = "hmz-exports/" + plugin.SessionPlaceholder

// A CLI is what sets one of the family apart.
type CLI struct {
	App     string // names its folders and settings files
	Prefix  string // of its variables, as in "OPENCODE_"
	Gateway string // the prefix of the variables URL, KEY and MODEL, which name another server
	// Unguarded says that its own ACP side cannot give a password to its HTTP server.
	Unguarded bool
	// EffortInModel says that it offers an effort only as a model, MODEL/EFFORT.
	EffortInModel bool
	Env           map[string]string // for every start
}

// Serve is an adapter's whole main. It adds the family's facts to m.
func (c CLI) Serve(m plugin.Manifest) {
	m = c.Manifest(m)
	keys := func(survey plugin.Survey) plugin.KeyUse { return c.keyUse(m, survey) }
	plugin.Serve(m, c.open, plugin.WithTracer(trace), plugin.WithKeys(keys))
}

// Manifest returns m with the family's facts.
func (c CLI) Manifest(m plugin.Manifest) plugin.Manifest {
	m.VersionArgs = []string{"--version"}
	m.SignIn = m.Program + " auth login"
	m.Home = plugin.Home{Env: "XDG_DATA_HOME", Sub: c.App, Default: "~/.local/share/" + c.App}
	m.Sessions = []string{exports}
	m.Credentials = []string{"home/auth.json", "home/mcp-auth.json"}
	m.State = append(m.State, "user/.local/state/"+c.App, "config/"+c.App)
	m.Reads = append(m.Reads, "user/."+c.App, "user/.agents")
	m.Config = append(m.Config, "work/"+c.App+".json", "work/"+c.App+".jsonc", "work/.agents/skills")
	// Not the whole folders: the CLI ends if it cannot write a .gitignore in each.
	for _, folder := range []string{"config/" + c.App, "user/." + c.App, "work/." + c.App} {
		for _, name := range []string{
			c.App + ".json", c.App + ".jsonc", "config.json", "tui.json", "tui.jsonc", "AGENTS.md", "agent", "agents",
			"command", "commands", "mode", "modes", "plugin", "plugins", "skill", "skills", "tool", "tools", "node_modules", "package.json",
		} {
			m.Config = append(m.Config, folder+"/"+name)
		}
	}
	for _, name := range []string{"AUTH_CONTENT", "CONFIG", "CONFIG_CONTENT", "CONFIG_DIR", "DB"} {
		m.Hushed = append(m.Hushed, c.Prefix+name)
	}
	m.Hosts = append(m.Hosts, "api.anthropic.com", "api.openai.com", "generativelanguage.googleapis.com", "api.x.ai", "openrouter.ai", "api.deepseek.com")
	m.Endpoint = c.Gateway + "URL"
	m.Dialect = plugin.ChatCompletions
	m.Keys = []plugin.Key{{Variable: c.Gateway + "KEY", Bearer: true}}
	login := plugin.Way{Name: "login", Help: "sign in to a provider that " + m.Program + " knows", Login: []string{"auth", "login"}}
	m.Ways = slices.Concat([]plugin.Way{login}, m.Ways, c.ways())
	m.Clouds = c.clouds()
	m.Catalog = plugin.Catalog{Args: []string{"models"}, Pattern: `(?m)^([\w.-]+/\S+)`}
	m.TrialModel = "mock-1"
	m.Efforts = []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"} // each model takes only some
	m.Capabilities = []plugin.Capability{plugin.CanResume, plugin.CanFork, plugin.CanInterrupt, plugin.CanCount, plugin.CanMCP}
	return m
}
