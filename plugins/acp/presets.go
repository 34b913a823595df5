package main

import (
	"cmp"
	"slices"

	"hmz.local/sdk/plugin"
)

var anyEffort = []string{"*"}

var copilot = plugin.Manifest{
	Name:        "copilot",
	Description: "GitHub Copilot CLI, by GitHub",

	Program:     "copilot",
	Args:        []string{"--acp", "--no-auto-update"},
	VersionArgs: []string{"--version"},
	Install:     "npm install -g @github/copilot",
	SignIn:      "copilot login",
	Least:       "1.0.25", // the first to take MCP servers over ACP
	Tested:      []string{"1.0.102"},

	Home:        plugin.Home{Env: "COPILOT_HOME", Default: "~/.copilot"},
	Sessions:    []string{"session-state/{id}"},
	Credentials: []string{"home/config.json", "home/mcp-oauth-config", "home/mcp-secrets"}, // where there is no keyring
	Keychain:    true,
	Config: []string{
		"home/config.json", "home/settings.json", "home/mcp-config.json", "home/lsp-config.json", "home/permissions-config.json",
		"home/copilot-instructions.md", "home/instructions", "home/agents", "home/skills", "home/hooks", "home/extensions", "home/installed-plugins", "home/pkg",
		"work/.github/copilot", "work/.github/hooks", "work/.github/extensions", "work/.github/mcp.json", "work/.github/lsp.json", "work/.mcp.json",
	},
	Seeds:  map[string]string{"home/config.json": `{"firstLaunchAt": "2026-01-01T00:00:00.000Z"}`}, // it exits if it cannot add that
	Shared: []string{"settings.json", "mcp-config.json", "lsp-config.json", "copilot-instructions.md", "instructions", "agents", "skills", "hooks"},

	Hushed: []string{
		"GH_TOKEN", "GITHUB_TOKEN", "GH_HOST", "COPILOT_GH_HOST", "COPILOT_MODEL", "COPILOT_OFFLINE",
		"COPILOT_PROVIDER_BASE_URL", "COPILOT_PROVIDER_TYPE", "COPILOT_PROVIDER_API_KEY", "COPILOT_PROVIDER_API_KEY_COMMAND",
		"COPILOT_PROVIDER_BEARER_TOKEN", "COPILOT_PROVIDER_HEADERS", "COPILOT_PROVIDER_WIRE_API", "COPILOT_PROVIDER_WIRE_MODEL",
		"COPILOT_PROVIDER_MODEL_ID", "COPILOT_PROVIDER_TRANSPORT", "COPILOT_PROVIDER_AZURE_API_VERSION",
	},
	Ways:  key("COPILOT_GITHUB_TOKEN", "a GitHub token that may make Copilot requests"),
	Hosts: []string{"github.com", "api.github.com", "*.githubcopilot.com"},

	Efforts:      anyEffort,
	Capabilities: []plugin.Capability{plugin.CanResume, plugin.CanInterrupt, plugin.CanMCP},
}

var cline = plugin.Manifest{
	Name:        "cline",
	Description: "Cline CLI, by Cline",

	Program:     "cline",
	Args:        []string{"--acp"},
	VersionArgs: []string{"--version"},
	Install:     "npm install -g cline",
	SignIn:      "cline auth",
	Least:       "3.0.0", // the files below are those of version 3
	Tested:      []string{"3.0.76"},

	Home:        plugin.Home{Env: "CLINE_DIR", Default: "~/.cline"},
	Credentials: []string{"home/data/settings/providers.json", "home/data/secrets.json"},
	Config: []string{
		"home/data/settings/global-settings.json", "home/data/settings/cline_mcp_settings.json",
		"home/hooks", "home/plugins", "home/rules", "home/skills", "home/agents", "home/workflows", "home/cron", "home/schedules", "home/tasks",
		"work/.cline", "work/.clinerules", "work/.agents/skills",
	},
	Shared: []string{"hooks", "plugins", "rules", "skills", "agents", "workflows"},

	Hushed: []string{"CLINE_PROVIDER", "CLINE_MODEL", "CLINE_DATA_DIR", "CLINE_PROVIDER_SETTINGS_PATH"},
	Ways:   key("CLINE_API_KEY", "a Cline API key"),
	Hosts:  []string{"api.cline.bot", "api.workos.com"},

	Efforts:      anyEffort,
	Capabilities: []plugin.Capability{plugin.CanResume, plugin.CanInterrupt},
}

var gemini = plugin.Manifest{
	Name:        "gemini",
	Description: "Gemini CLI, by Google",

	Program:     "gemini",
	Args:        []string{"--acp"},
	VersionArgs: []string{"--version"},
	Install:     "npm install -g @google/gemini-cli",
	SignIn:      "gemini",
	Least:       "0.33.0", // the first with --acp
	Tested:      []string{"0.72.0"},

	Home: plugin.Home{Env: "GEMINI_CLI_HOME", Sub: ".gemini", Default: "~/.gemini"},
	Credentials: []string{
		"home/oauth_creds.json", "home/gemini-credentials.json", "home/google_accounts.json", "home/mcp-oauth-tokens.json", "home/.env",
	},
	Config: []string{
		"home/settings.json", "home/.env", "home/GEMINI.md", "home/trustedFolders.json", "home/trusted_hooks.json",
		"home/commands", "home/extensions", "home/policies", "home/skills", "home/agents", "home/hooks",
		"work/.gemini", "work/.agents/skills",
	},
	// Not settings.json: the sign-in that it selects would outrank an account's key.
	Shared: []string{"GEMINI.md", "trustedFolders.json", "commands", "extensions", "policies", "skills", "agents"},

	Hushed: []string{
		"GOOGLE_API_KEY", "GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_CLOUD_ACCESS_TOKEN", "GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_LOCATION",
		"GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_GCA", "GOOGLE_GENAI_API_VERSION", "GOOGLE_GEMINI_BASE_URL", "GOOGLE_VERTEX_BASE_URL",
		"CODE_ASSIST_ENDPOINT", "GEMINI_CLI_CUSTOM_HEADERS", "GEMINI_MODEL",
	},
	Ways:  key("GEMINI_API_KEY", "a Gemini API key"),
	Hosts: []string{"generativelanguage.googleapis.com", "cloudcode-pa.googleapis.com", "oauth2.googleapis.com", "www.googleapis.com"},

	// It announces MCP, but did not offer the tools to its model.
	Capabilities: []plugin.Capability{plugin.CanResume, plugin.CanInterrupt},
}

var goose = plugin.Manifest{
	Name:        "goose",
	Description: "goose, by Block",

	Program:     "goose",
	Args:        []string{"acp"},
	VersionArgs: []string{"--version"},
	Install:     "brew install block-goose-cli",
	SignIn:      "goose configure",
	Least:       "1.22.1", // the oldest that is known to speak ACP

	Credentials: []string{"config/goose/secrets.yaml"}, // where there is no keyring
	State:       []string{"user/.local/share/goose", "user/.local/state/goose"},
	Reads:       []string{"config/goose"},
	Config:      []string{"config/goose", "work/.goose", "work/.goosehints"},

	Hushed: []string{
		"GOOSE_PROVIDER", "GOOSE_MODEL", "GOOSE_ADDITIONAL_CONFIG_FILES", "ANTHROPIC_API_KEY", "ANTHROPIC_HOST", "OPENAI_API_KEY", "OPENAI_HOST",
		"OPENROUTER_API_KEY", "GOOGLE_API_KEY", "GROQ_API_KEY", "DATABRICKS_HOST", "DATABRICKS_TOKEN", "OLLAMA_HOST",
	},
	Hosts: []string{"api.anthropic.com", "api.openai.com", "openrouter.ai", "generativelanguage.googleapis.com", "api.groq.com"},

	Efforts:      anyEffort,
	Capabilities: []plugin.Capability{plugin.CanInterrupt},
}

var glm = plugin.Manifest{
	Name:        "glm",
	Description: "glm-acp-agent, a third party's agent for Z.AI's GLM Coding Plan",

	Program: "glm-acp-agent", // which documents no way to print its version
	Install: "npm install -g glm-acp-agent",
	SignIn:  "glm-acp-agent --setup",

	Credentials: []string{"config/glm-acp-agent/credentials.json"},
	State:       []string{"user/.local/state/glm-acp-agent"},

	Hushed: []string{"ACP_GLM_BASE_URL", "ACP_GLM_MODEL", "ACP_GLM_AVAILABLE_MODELS"},
	Ways:   key("Z_AI_API_KEY", "a key of the GLM Coding Plan"),
	Hosts:  []string{"api.z.ai"},

	Efforts:      anyEffort,
	Capabilities: []plugin.Capability{plugin.CanInterrupt},
}

// key returns the only way to make an account of a preset, which asks for variable.
func key(variable, help string) []plugin.Way {
	return []plugin.Way{{Name: "key", Help: help, Asks: []plugin.Ask{{Variable: variable, Prompt: "Key", Secret: true}}}}
}

// keyUse routes the keys of the presets that take a server from a variable.
func keyUse(survey plugin.Survey) plugin.KeyUse {
	switch survey.Name {
	case gemini.Name:
		return geminiKeys(survey)
	case copilot.Name:
		return copilotKeys(survey)
	}
	preset, _ := manifest.Preset(survey.Name) // an added CLI has no keys that hmz knows of
	return preset.GoDirect()
}

func geminiKeys(survey plugin.Survey) plugin.KeyUse {
	const address = "GOOGLE_GEMINI_BASE_URL"
	use := gemini.GoDirect()
	signsIn := plugin.SettingsMatch(`"selected(Auth)?Type"\s*:\s*"(oauth|vertex|compute|cloud)|`+address, survey.InHome("settings.json", ".env")...)
	keys := survey.Set("GEMINI_API_KEY")
	if signsIn || len(keys) == 0 || len(survey.Set("GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_GCA")) > 0 {
		return use
	}
	server := cmp.Or(survey.Env[address], "https://generativelanguage.googleapis.com")
	use.Routes = []plugin.Route{{Name: gemini.Name, URL: server, Keys: keys, Variable: address}}
	use.Unused = survey.Set("GOOGLE_API_KEY")
	use.Spare = survey.Written // the key is used, and not a sign-in that is still there
	return use
}

// gitHubTokens are those that copilot signs in with. The first that is set wins.
var gitHubTokens = []string{"COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN"}

// copilotKeys routes the key of a provider of the user's own. GitHub's API is none that the gateway knows.
func copilotKeys(survey plugin.Survey) plugin.KeyUse {
	const address = "COPILOT_PROVIDER_BASE_URL"
	use := copilot.GoDirect()
	use.Unused = survey.Set(gitHubTokens...)
	if survey.Env[address] != "" || len(use.Unused) > 0 { // each outranks a stored sign-in
		use.Spare = survey.WrittenWhere(func(key plugin.WrittenKey) bool { return key.In("config.json") })
	}
	if survey.Env[address] == "" && len(use.Unused) > 0 {
		use.Unused = use.Unused[1:]
	}
	use.Held = slices.DeleteFunc(use.Held, func(name string) bool { return slices.Contains(use.Unused, name) })
	keys := survey.Set("COPILOT_PROVIDER_API_KEY", "COPILOT_PROVIDER_BEARER_TOKEN")
	if survey.Env[address] != "" && len(keys) > 0 && survey.Env["COPILOT_PROVIDER_TRANSPORT"] != "websockets" {
		use.Routes = []plugin.Route{{Name: copilot.Name, URL: survey.Env[address], Keys: keys, Variable: address}}
	}
	return use
}
