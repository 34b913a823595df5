package opencode

import (
	"cmp"
	"path/filepath"
	"slices"

	"hmz.local/sdk/plugin"
)

// The variables with another server for a provider that the CLI knows.
const (
	anthropicURL = "ANTHROPIC_BASE_URL"
	geminiURL    = "GOOGLE_GEMINI_BASE_URL"
)

// KeyWay returns a way that asks for a key which the CLI reads from variable.
func KeyWay(name, vendor, variable string) plugin.Way {
	return plugin.Way{Name: name, Help: "a key of " + vendor, Asks: []plugin.Ask{plugin.AskKey(variable)}}
}

func (c CLI) ways() []plugin.Way {
	const anthropicKey, geminiKey = "ANTHROPIC_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"
	on := func(cloud string) map[string]string { return map[string]string{c.cloudSwitch(cloud): "1"} }
	return []plugin.Way{
		KeyWay("anthropic-key", "Anthropic", anthropicKey),
		KeyWay("openai-key", "OpenAI", "OPENAI_API_KEY"),
		KeyWay("gemini-key", "the Gemini API", geminiKey),
		KeyWay("xai-key", "xAI", "XAI_API_KEY"),
		KeyWay("openrouter-key", "OpenRouter", "OPENROUTER_API_KEY"),
		KeyWay("deepseek-key", "DeepSeek", "DEEPSEEK_API_KEY"),
		{Name: "openai-gateway", Help: "another server of the Chat Completions API", Asks: []plugin.Ask{
			{Variable: c.Gateway + "URL", Prompt: "The server's URL, with its /v1"}, plugin.AskKey(c.Gateway + "KEY"), {Variable: c.Gateway + "MODEL", Prompt: "Model"},
		}},
		{Name: "anthropic-gateway", Help: "another server of Anthropic's API and models", Asks: []plugin.Ask{
			{Variable: anthropicURL, Prompt: "The server's URL, with its /v1"}, plugin.AskKey(anthropicKey),
		}},
		{Name: "gemini-gateway", Help: "another server of Gemini's API and models", Asks: []plugin.Ask{
			{Variable: geminiURL, Prompt: "The server's URL, with its /v1beta"}, plugin.AskKey(geminiKey),
		}},
		{Name: "bedrock", Help: "Amazon Bedrock, with an AWS profile", Sets: on("BEDROCK"), Asks: []plugin.Ask{
			{Variable: "AWS_REGION", Prompt: "AWS region", Default: "us-east-1"}, {Variable: "AWS_PROFILE", Prompt: "AWS profile", Default: "default"},
		}},
		{Name: "vertex", Help: "Google Vertex AI, with gcloud's sign-in", Sets: on("VERTEX"), Asks: []plugin.Ask{
			{Variable: "GOOGLE_CLOUD_PROJECT", Prompt: "Project"}, {Variable: "GOOGLE_VERTEX_LOCATION", Prompt: "Location", Default: "us-central1"},
		}},
		{Name: "azure", Help: "Azure OpenAI", Sets: on("AZURE"), Asks: []plugin.Ask{
			{Variable: "AZURE_RESOURCE_NAME", Prompt: "Resource's name"}, plugin.AskKey("AZURE_API_KEY"),
		}},
	}
}

// cloudSwitch names the variable that tells the fence to open a cloud. The CLI does not read it, and offers a cloud once it
// finds a sign-in for it.
func (c CLI) cloudSwitch(cloud string) string { return c.Prefix + "USE_" + cloud }

func (c CLI) clouds() []plugin.Cloud {
	return []plugin.Cloud{{
		Switch: c.cloudSwitch("BEDROCK"), Region: "AWS_REGION", DefaultRegion: "us-east-1",
		Hosts: []string{"bedrock-runtime.{region}.amazonaws.com", "sts.{region}.amazonaws.com"}, Reads: []string{"user/.aws"},
	}, {
		Switch: c.cloudSwitch("VERTEX"), Region: "GOOGLE_VERTEX_LOCATION", DefaultRegion: "us-central1",
		Hosts: []string{"{region}-aiplatform.googleapis.com", "aiplatform.googleapis.com", "oauth2.googleapis.com"}, Reads: []string{"user/.config/gcloud"},
	}, {
		Switch: c.cloudSwitch("AZURE"), Region: "AZURE_RESOURCE_NAME", Hosts: []string{"{region}.openai.azure.com"},
	}}
}

// keyUse routes the keys of the vendors that the CLI knows, unless the user's settings name a server.
func (c CLI) keyUse(m plugin.Manifest, survey plugin.Survey) plugin.KeyUse {
	use := m.GoDirect()
	use.Routes, use.Spare = c.routeWritten(survey), spareKeys(survey)
	if !survey.Account && c.namesServer(survey, true) {
		return use
	}
	for _, vendor := range plugin.Vendors() {
		route := plugin.Route{Name: vendor.Name, URL: vendor.URL, Keys: survey.Set(vendor.Keys...)}
		// The CLI itself reads the variables of these two. An account has hmz pass on the others.
		if survey.Account || vendor.Name == "anthropic" || vendor.Name == "openai" {
			route.URL = cmp.Or(survey.Env[vendor.Moved], vendor.URL)
		}
		// The CLI sends a ChatGPT sign-in's requests to another server, whatever its settings say.
		isTaken := slices.ContainsFunc(use.Routes, func(r plugin.Route) bool { return r.Name == vendor.Name })
		if len(route.Keys) > 0 && isTaken { // the written key outranks it
			use.Unused = append(use.Unused, route.Keys...)
			use.Held = slices.DeleteFunc(use.Held, func(name string) bool { return slices.Contains(route.Keys, name) })
		} else if len(route.Keys) > 0 && !plugin.SettingsMatch(`"`+vendor.Name+`"\s*:`, survey.InHome("auth.json")...) {
			use.Routes = append(use.Routes, route)
		}
	}
	return use
}

// namesServer reports whether any settings that the CLI would read may have a provider's address.
// The user's own files count only with ofUser.
func (c CLI) namesServer(survey plugin.Survey, ofUser bool) bool {
	if len(survey.Set(c.Prefix+"CONFIG", c.Prefix+"CONFIG_CONTENT", c.Prefix+"CONFIG_DIR")) > 0 {
		return true
	}
	home := survey.Env["HOME"]
	folders := []string{filepath.Join(cmp.Or(survey.Env["XDG_CONFIG_HOME"], filepath.Join(home, ".config")), c.App), filepath.Join(home, "."+c.App), "/etc/" + c.App}
	for folder := survey.Workdir; folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		folders = append(folders, folder, filepath.Join(folder, "."+c.App))
	}
	var files []string
	if ofUser {
		files = append(files, filepath.Join(folders[0], "config.json"))
	}
	for _, folder := range folders {
		if ofUser || !slices.Contains(folders[:2], folder) {
			files = append(files, filepath.Join(folder, c.App+".json"), filepath.Join(folder, c.App+".jsonc"))
		}
	}
	return plugin.SettingsMatch(`"baseURL"|"api"\s*:`, files...)
}

// useRoutes points each provider whose key the gateway keeps at the gateway.
func useRoutes(spec plugin.Spec, config object) {
	providers, _ := config["provider"].(object)
	for name, relay := range spec.Routes {
		if providers == nil {
			providers = object{}
			config["provider"] = providers
		}
		providers[name] = object{"options": object{"baseURL": relay.URL}}
	}
}
