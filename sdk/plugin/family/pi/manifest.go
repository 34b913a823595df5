package pi

import (
	"slices"
	"strings"

	"hmz.local/sdk/plugin"
)

// These variables are read by hmz's extension, and not by the CLI. The first two go through hmz's gateway, which knows one API
// for each CLI. The others name a server of another API.
const (
	gatewayURL = "PI_GATEWAY_URL"
	gatewayKey = "PI_GATEWAY_KEY"
	serverURL  = "PI_SERVER_URL"
	serverKey  = "PI_SERVER_KEY"
	serverAPI  = "PI_SERVER_API"
)

// These variables only tell the fence which cloud to open.
const (
	useBedrock = "PI_USE_BEDROCK"
	useVertex  = "PI_USE_VERTEX"
)

// Manifest returns m with the facts that the family shares.
func Manifest(m plugin.Manifest) plugin.Manifest {
	m.VersionArgs = []string{"--version"}
	m.Sessions = append([]string{sessionLog}, m.Sessions...)
	m.Endpoint = gatewayURL
	m.Dialect = plugin.ChatCompletions
	m.Keys = []plugin.Key{{Variable: gatewayKey, Bearer: true}}
	m.Ways = append(m.Ways, ways()...)
	m.Hosts = slices.Concat(m.Hosts, []string{
		"api.anthropic.com", "platform.claude.com", "api.openai.com", "auth.openai.com", "chatgpt.com",
		"generativelanguage.googleapis.com", "api.x.ai", "auth.x.ai", "openrouter.ai", "api.deepseek.com",
		"api.github.com", "api.individual.githubcopilot.com", "api.kimi.com", "auth.kimi.com", "api.groq.com", "api.mistral.ai",
	})
	m.Clouds = append(m.Clouds, plugin.Cloud{
		Switch: useBedrock, Region: "AWS_REGION", DefaultRegion: "us-east-1", Reads: []string{"user/.aws"},
		Hosts: []string{"bedrock-runtime.{region}.amazonaws.com", "bedrock.{region}.amazonaws.com", "sts.{region}.amazonaws.com"},
	}, plugin.Cloud{
		Switch: useVertex, Region: "GOOGLE_CLOUD_LOCATION", Reads: []string{"user/.config/gcloud"},
		Hosts: []string{"{region}-aiplatform.googleapis.com", "aiplatform.googleapis.com", "oauth2.googleapis.com"},
	})
	m.TrialModel = "mock-1"
	m.Efforts = []string{"off", "minimal", "low", "medium", "high", "xhigh", "max"}
	m.Capabilities = []plugin.Capability{plugin.CanResume, plugin.CanFork, plugin.CanSteer, plugin.CanInterrupt, plugin.CanCount}
	return m
}

func ways() []plugin.Way {
	key := func(name, vendor, variable string) plugin.Way {
		return plugin.Way{Name: name + "-key", Help: "an API key of " + vendor, Asks: []plugin.Ask{plugin.AskKey(variable)}}
	}
	server := func(name, title, api, prompt string) plugin.Way {
		return plugin.Way{
			Name: name + "-gateway", Help: "another server of the " + title + " API", Sets: map[string]string{serverAPI: api},
			Asks: []plugin.Ask{{Variable: serverURL, Prompt: prompt}, plugin.AskKey(serverKey)},
		}
	}
	return []plugin.Way{
		key("anthropic", "Anthropic", "ANTHROPIC_API_KEY"),
		key("openai", "OpenAI", "OPENAI_API_KEY"),
		key("gemini", "Google AI Studio", "GEMINI_API_KEY"),
		key("xai", "xAI", "XAI_API_KEY"),
		key("openrouter", "OpenRouter", "OPENROUTER_API_KEY"),
		key("deepseek", "DeepSeek", "DEEPSEEK_API_KEY"),
		key("groq", "Groq", "GROQ_API_KEY"),
		key("mistral", "Mistral", "MISTRAL_API_KEY"),
		{Name: "anthropic-token", Help: "a Claude subscription's token", Asks: []plugin.Ask{
			{Variable: "ANTHROPIC_OAUTH_TOKEN", Prompt: "Token", Secret: true},
		}},
		{Name: "openai-gateway", Help: "another server of the Chat Completions API", Asks: []plugin.Ask{
			{Variable: gatewayURL, Prompt: "The server's URL, with its /v1"}, plugin.AskKey(gatewayKey),
		}},
		server("anthropic", "Anthropic Messages", "anthropic-messages", "The server's URL"),
		server("gemini", "Gemini", "google-generative-ai", "The server's URL, with its /v1beta"),
		{Name: "bedrock", Help: "Amazon Bedrock", Sets: map[string]string{useBedrock: "1"}, Asks: []plugin.Ask{
			{Variable: "AWS_REGION", Prompt: "AWS region", Default: "us-east-1"},
			{Variable: "AWS_PROFILE", Prompt: "AWS profile", Optional: true},
			{Variable: "AWS_BEARER_TOKEN_BEDROCK", Prompt: "Bedrock API key, in place of a profile", Secret: true, Optional: true},
		}},
		{Name: "vertex", Help: "Google Vertex AI, with gcloud's sign-in", Sets: map[string]string{useVertex: "1"}, Asks: []plugin.Ask{
			{Variable: "GOOGLE_CLOUD_PROJECT", Prompt: "Google Cloud project"},
			{Variable: "GOOGLE_CLOUD_LOCATION", Prompt: "Region", Default: "us-central1"},
		}},
		{Name: "azure", Help: "Azure OpenAI", Asks: []plugin.Ask{
			{Variable: "AZURE_OPENAI_BASE_URL", Prompt: "The resource's URL"}, plugin.AskKey("AZURE_OPENAI_API_KEY"),
		}},
	}
}

// KeyUse routes the keys of the vendors that the user's list of models leaves alone, and that of an account's own server.
func KeyUse(m plugin.Manifest) func(plugin.Survey) plugin.KeyUse {
	return func(survey plugin.Survey) plugin.KeyUse {
		use := m.GoDirect()
		use.Spare = spareKeys(survey)
		if keys := survey.Set(serverKey); len(keys) > 0 && survey.Env[serverURL] != "" {
			use.Routes = append(use.Routes, plugin.Route{Name: provider, URL: survey.Env[serverURL], Keys: keys, Variable: serverURL})
		}
		for name := range survey.Env {
			if strings.HasPrefix(name, "PI_PROXY") { // omp's, which the gateway would not take
				return use
			}
		}
		lists := survey.InHome("models.json", "models.yml", "models.yaml")
		if !plugin.SettingsMatch(modelsOwnServer, lists...) {
			use.Routes = append(use.Routes, survey.RouteWritten("baseUrl", isRoutable)...)
		}
		for _, vendor := range plugin.Vendors() {
			keys := survey.Set(vendor.Keys...)
			stored := survey.WrittenWhere(func(key plugin.WrittenKey) bool {
				return key.In("auth.json") && key.Is(vendor.Name+".key") && key.Beside["type"] == "api_key"
			})
			if len(keys)+len(stored) == 0 || survey.Env[vendor.Moved] != "" {
				continue
			}
			if !plugin.SettingsMatch(`\b`+vendor.Name+`"?\s*:|`+strings.Join(vendor.Keys, "|"), lists...) {
				use.Routes = append(use.Routes, plugin.Route{Name: vendor.Name, URL: vendor.URL, Keys: keys, Written: stored})
			}
		}
		return use
	}
}

// modelsOwnServer matches a list of models, in JSON or in YAML, in which one may have a server other than its provider's.
// That server would get the token in the place of the provider's key.
const modelsOwnServer = `models"?\s*:\s*\[(?:[^\[\]]|\[[^\[\]]*\])*baseUrl|(?m)^(?: {5,}|\s*- .*)baseUrl`

// isRoutable reports whether a written key is a provider's, whose API the gateway speaks.
// The gateway keeps such a key only if its provider has a baseUrl, and no model in the file has one of its own.
func isRoutable(key plugin.WrittenKey) bool {
	spoken := []string{"openai-completions", "openai-responses", "anthropic-messages", "google-generative-ai"}
	return key.Is("providers.*.apiKey") && slices.Contains(spoken, key.Beside["api"])
}

// spareKeys returns the written keys that are not for the provider of the turn's model.
func spareKeys(survey plugin.Survey) []plugin.WrittenKey {
	chosen, _, isNamed := strings.Cut(survey.Model, "/")
	if !isNamed {
		chosen = ""
	}
	if survey.Model == "" {
		chosen = survey.Settings["defaultProvider"]
	}
	return survey.WrittenWhere(func(key plugin.WrittenKey) bool {
		switch {
		case key.In("auth.json"):
			return chosen != "" && key.Setting[0] != chosen
		case key.Setting[0] == "providers" && len(key.Setting) > 1:
			return chosen != "" && key.Setting[1] != chosen
		}
		return !key.In(".env")
	})
}

// relays gives, for a vendor's URL, the one at which the gateway stands in for it.
func relays(spec plugin.Spec) map[string]string {
	all := map[string]string{}
	for _, vendor := range plugin.Vendors() {
		if relay, routed := spec.Routes[vendor.Name]; routed {
			all[vendor.URL] = relay.URL
		}
	}
	return all
}
