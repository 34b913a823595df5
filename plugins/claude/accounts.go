package main

import "hmz.local/sdk/plugin"

const (
	apiKey    = "ANTHROPIC_API_KEY"
	authToken = "ANTHROPIC_AUTH_TOKEN"
	baseURL   = "ANTHROPIC_BASE_URL"
)

var ways = []plugin.Way{
	{Name: "login", Help: "sign in with a Claude subscription", Login: []string{"auth", "login"}},
	{Name: "console", Help: "sign in to the Anthropic Console, and pay by use", Login: []string{"auth", "login", "--console"}},
	{Name: "token", Help: "a subscription's token, from `claude setup-token`", Asks: []plugin.Ask{
		{Variable: "CLAUDE_CODE_OAUTH_TOKEN", Prompt: "Token", Secret: true},
	}},
	{Name: "key", Help: "an Anthropic API key", Asks: []plugin.Ask{plugin.AskKey(apiKey)}},
	{Name: "anthropic-gateway", Help: "another server of the Anthropic Messages API", Asks: []plugin.Ask{
		{Variable: baseURL, Prompt: "The server's URL"},
		plugin.AskKey(authToken),
	}},
	{Name: "bedrock", Help: "Amazon Bedrock", Sets: map[string]string{"CLAUDE_CODE_USE_BEDROCK": "1"}, Asks: []plugin.Ask{
		{Variable: "AWS_REGION", Prompt: "AWS region", Default: "us-east-1"},
		{Variable: "AWS_PROFILE", Prompt: "AWS profile", Optional: true},
		{Variable: "AWS_BEARER_TOKEN_BEDROCK", Prompt: "Bedrock API key, in place of a profile", Secret: true, Optional: true},
	}},
	{Name: "vertex", Help: "Google Vertex AI, with gcloud's sign-in", Sets: map[string]string{"CLAUDE_CODE_USE_VERTEX": "1"}, Asks: []plugin.Ask{
		{Variable: "ANTHROPIC_VERTEX_PROJECT_ID", Prompt: "Google Cloud project"},
		{Variable: "CLOUD_ML_REGION", Prompt: "Region", Default: "us-east5"},
	}},
	{Name: "foundry", Help: "Microsoft Foundry", Sets: map[string]string{"CLAUDE_CODE_USE_FOUNDRY": "1"}, Asks: []plugin.Ask{
		{Variable: "ANTHROPIC_FOUNDRY_RESOURCE", Prompt: "Resource name"},
		{Variable: "ANTHROPIC_FOUNDRY_API_KEY", Prompt: "API key, in place of Azure's sign-in", Secret: true, Optional: true},
	}},
}

// catalog lists the models from claude's answer to the handshake. It sends no prompt, so it spends nothing.
var catalog = plugin.Catalog{
	Args: []string{
		"--print", "--verbose", "--input-format=stream-json", "--output-format=stream-json",
		"--no-session-persistence", "--strict-mcp-config", `--settings={"disableAllHooks":true}`,
	},
	Input: `{"type":"control_request","request_id":"models","request":{"subtype":"initialize"}}` + "\n",
	Path:  "response.response.models.value",
}

// recipes are other vendors' servers. None was run against the vendor's live server.
var recipes = elsewhere([]plugin.Recipe{{
	Name: "zai-glm", Description: "GLM, by Z.AI",
	Source: "Z.AI's own docs were not read; from https://www.developersdigest.tech/setup/zai",
	URL:    "https://api.z.ai/api/anthropic", Models: []string{"glm-5.3", "glm-5.3-flash"},
}, {
	Name: "qwen-dashscope", Description: "Qwen, on Alibaba Cloud Model Studio",
	Source: "https://www.alibabacloud.com/help/doc-detail/2980295.html",
	URL:    "https://dashscope-intl.aliyuncs.com/apps/anthropic", Models: []string{"qwen3.5-plus", "qwen3-max", "qwen-flash"},
	Caveats: []string{"This is the Singapore region. Mainland China's URL is https://dashscope.aliyuncs.com/apps/anthropic."},
}, {
	Name: "deepseek", Description: "DeepSeek",
	Source: "https://api-docs.deepseek.com/guides/anthropic_api",
	URL:    "https://api.deepseek.com/anthropic", Models: []string{"deepseek-v4-pro", "deepseek-v4-flash"},
	Caveats: []string{"DeepSeek answers for a model name that it does not know with deepseek-v4-flash."},
}, {
	Name: "kimi-moonshot", Description: "Kimi, on Moonshot AI's platform",
	Source: "Moonshot's own docs were not read; from https://kimi-k25.com/blog/kimi-k2-5-claude-code",
	URL:    "https://api.moonshot.ai/anthropic", Models: []string{"kimi-k2.5"},
	Caveats: []string{"Mainland China's URL is https://api.moonshot.cn/anthropic."},
}, {
	Name: "minimax", Description: "MiniMax",
	Source: "https://platform.minimax.io/docs/api-reference/text-anthropic-api",
	URL:    "https://api.minimax.io/anthropic", Models: []string{"MiniMax-M2.7", "MiniMax-M2.7-highspeed", "MiniMax-M2"},
	Caveats: []string{"It takes no images or documents."},
}, {
	Name: "openrouter", Description: "OpenRouter, with many vendors' models",
	Source: "OpenRouter's own docs were not read; from https://www.developersdigest.tech/setup/openrouter/claude-code",
	URL:    "https://openrouter.ai/api", Models: []string{"sonnet", "opus", "haiku"},
	Caveats: []string{"These are claude's own names for Anthropic's models. Name any other as OpenRouter does, vendor/model.", "OpenRouter vouches only for Anthropic's own servers."},
}, {
	Name: "ollama", Description: "a local model, served by Ollama",
	Source: "https://github.com/ollama/ollama/blob/main/docs/integrations/claude-code.mdx",
	URL:    "http://localhost:11434", Keyless: true,
	Caveats: []string{"Give the model a context of 64k tokens or more."},
}, {
	Name: "lm-studio", Description: "a local model, served by LM Studio",
	Source: "https://lmstudio.ai/docs/integrations/claude-code",
	URL:    "http://localhost:1234", Keyless: true,
	Caveats: []string{"Give the model a context of over 25k tokens.", "If the server requires authentication, its API token is the key."},
}, {
	Name: "llama-cpp", Description: "a local model, served by llama.cpp",
	Source: "https://huggingface.co/blog/ggml-org/anthropic-messages-api-in-llamacpp",
	URL:    "http://localhost:8080", Keyless: true,
	Caveats: []string{"Give each of the server's slots a context of 64k tokens or more."},
}, {
	Name: "vllm", Description: "a local model, served by vLLM",
	Source: "https://docs.vllm.ai/en/stable/serving/integrations/claude_code/",
	URL:    "http://localhost:8000", Keyless: true,
	Caveats: []string{"Start the server with tool calling on."},
}, {
	Name: "litellm", Description: "your own LiteLLM proxy",
	Source:  "https://docs.litellm.ai/docs/proxy/client_setup/claude_code",
	Caveats: []string{"The key is a virtual key, and each model a model_name from the proxy's configuration."},
}, {
	Name: "anthropic-compatible", Description: "any server of the Anthropic Messages API",
	Source: "no vendor: you give the address",
}})

// elsewhere adds what holds for every server but Anthropic's.
func elsewhere(recipes []plugin.Recipe) []plugin.Recipe {
	for i := range recipes {
		recipes[i].Key = authToken
		recipes[i].DisallowedTools = []string{"WebSearch"} // it runs on Anthropic's servers
		recipes[i].Sets = map[string]string{"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
	}
	return recipes
}
