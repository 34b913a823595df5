// Command hmz-plugin-agy is hmz's adapter for the Antigravity CLI. It holds one
// `agy acp` for each conversation.
//
// The real CLI was never run; the tests use a stand-in. The adapter follows stored copies of
// antigravity.google/docs/ide/extensions/acp and /docs/install, and the changelog of
// google-antigravity/antigravity-cli up to 1.5.4. The paths, hosts, efforts and other variables are
// from other people's notes.
//
// It is not known whether agy remembers the method gemini-api-key for the user's later sessions, or
// reaches a sign-in in the system's keyring from the fence. A terminal sandbox that the user's
// settings turn on stays on.
package main

import (
	"context"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/acp"
	"hmz.local/sdk/plugin/failure"
)

const (
	keyVar     = "GEMINI_API_KEY"
	adcVar     = "AGY_ADC_AUTH"
	gatewayVar = "AGY_LLM_GATEWAY_URL"
	regionVar  = "GOOGLE_CLOUD_LOCATION"
	serverVar  = "GOOGLE_GEMINI_BASE_URL"
)

var askKey = plugin.AskKey(keyVar)

var manifest = plugin.Manifest{
	Name:        "agy",
	Version:     "0.1.0",
	Description: "the Antigravity CLI, by Google",
	Aliases:     []string{"antigravity"},

	Program:     "agy",
	VersionArgs: []string{"--version"},
	Install:     "curl -fsSL https://antigravity.google/cli/install.sh | bash",
	Least:       "1.5.1", // in 1.5.0, a turn's updates could follow its end
	SignIn:      "agy acp --login",

	Home:        plugin.Home{Default: "~/.gemini/antigravity-cli"},
	Sessions:    []string{"conversations/{id}.db*"},
	Credentials: []string{"home/antigravity-oauth-token"},
	Config: []string{
		"home/settings.json", "home/mcp_config.json", "home/hooks.json", "home/skills", "home/plugins",
		"user/.gemini/config", "user/.gemini/skills", "user/.gemini/GEMINI.md", "user/.gemini/AGENTS.md",
		"work/.agents/hooks.json", "work/.agents/mcp_config.json", "work/.agents/plugins.json", "work/.agents/skills.json",
		"work/.agents/plugins", "work/.agents/skills", "work/.agents/agents", "work/.agents/rules",
	},
	Reads: []string{"user/.gemini/config", "user/.gemini/skills", "user/.gemini/GEMINI.md", "user/.gemini/AGENTS.md"},

	Hushed: []string{
		gatewayVar, "AGY_LLM_GATEWAY_API_KEY", "AGY_LLM_GATEWAY_CA_CERT", "AGY_LLM_GATEWAY_HEADERS", "AGY_LLM_GATEWAY_MODELS",
		"AGY_LLM_GATEWAY_PROXY_URL", "AGY_LLM_GATEWAY_WIRE_PROTOCOL", "CLOUD_CODE_URL", "GOOGLE_API_KEY", "GOOGLE_APPLICATION_CREDENTIALS",
	},
	// There is no way to log in. No variable moves the home, so an account's sign-in would replace the user's own.
	Ways: []plugin.Way{
		{Name: "key", Help: "a Gemini API key", Asks: []plugin.Ask{askKey}},
		{Name: "gemini-gateway", Help: "another server of the Gemini API", Asks: []plugin.Ask{{Variable: serverVar, Prompt: "The server's URL"}, askKey}},
		{Name: "adc", Help: "Google Cloud, with gcloud's sign-in", Sets: map[string]string{adcVar: "true"}, Asks: []plugin.Ask{
			{Variable: "GOOGLE_CLOUD_PROJECT", Prompt: "Project"}, {Variable: regionVar, Prompt: "Location", Default: "global"},
		}},
	},

	Endpoint: serverVar,
	Hosts: []string{
		"cloudcode-pa.googleapis.com", "daily-cloudcode-pa.googleapis.com", "oauth2.googleapis.com", "www.googleapis.com",
		"generativelanguage.googleapis.com", "lh3.googleusercontent.com",
	},
	Clouds: []plugin.Cloud{{
		Switch: adcVar, Region: regionVar, DefaultRegion: "global",
		Hosts: []string{"aiplatform.googleapis.com", "{region}-aiplatform.googleapis.com"}, Reads: []string{"user/.config/gcloud"},
	}},

	// Each model takes only some of these.
	Efforts:      []string{"low", "medium", "high", "xhigh", "max"},
	Capabilities: []plugin.Capability{plugin.CanResume, plugin.CanInterrupt, plugin.CanMCP},
}

func open(ctx context.Context, host plugin.Host, spec plugin.Spec) (plugin.Session, error) {
	quirks := acp.Quirks{SlashCommands: true, Command: plugin.Command{
		Args: []string{"acp", "--dangerously-skip-permissions"},
		Env:  map[string]string{"AGY_CLI_DISABLE_AUTO_UPDATE": "true"},
	}}
	if len(spec.MCP) > 0 { // without it, agy takes no server over HTTP
		quirks.Command.Args = append(quirks.Command.Args, "--process-per-session")
	}
	switch {
	case spec.Sets(keyVar): // the variable alone does not outrank a sign-in
		quirks.Authenticate = "gemini-api-key"
	case spec.Account && !spec.Sets(adcVar) && !spec.Sets(gatewayVar):
		return nil, failure.New(failure.Refused, "this account has no key, so agy would use your own sign-in; use one made by `hmz account add --way key`")
	}
	return acp.Open(ctx, host, spec, quirks)
}

// keyUse lets agy hold its keys. With a key of the Gemini API it does without the user's own sign-in.
func keyUse(survey plugin.Survey) plugin.KeyUse {
	use := manifest.GoDirect()
	if len(survey.Set(keyVar)) > 0 {
		use.Spare = survey.Written
	}
	return use
}

func main() { plugin.Serve(manifest, open, plugin.WithKeys(keyUse)) }
