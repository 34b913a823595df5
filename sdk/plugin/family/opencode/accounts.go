package opencode

import "hmz.local/sdk/plugin"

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
