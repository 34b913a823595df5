// Command hmz-plugin-qwen is hmz's adapter for Qwen Code. It holds one `qwen --acp`
// for each conversation, and reads from qwen's log what the protocol leaves out.
//
// The adapter edits none of the user's files. It gives qwen temporary system settings: those of
// /etc/qwen-code, with hmz's laid over them. A call to a flow's tool may be silent for an hour. A
// sub-agent's messages are only in the trace.
//
// Only keys for Chat Completions were run for real, and not the ways for Anthropic, Gemini or
// Vertex.
package main

import "hmz.local/sdk/plugin"

const (
	chatLog      = "projects/*/chats/{id}.jsonl"
	subagentLogs = "projects/*/subagents/{id}"
)

var manifest = plugin.Manifest{
	Name:        "qwen",
	Version:     "0.1.0",
	Description: "Qwen Code, by Alibaba",
	Aliases:     []string{"qwen-code"},

	Program:     "qwen",
	VersionArgs: []string{"--version"},
	Install:     "npm install -g @qwen-code/qwen-code",
	Least:       "0.24.4",
	SignIn:      "hmz account add qwen@NAME", // qwen has no command for it
	Tested:      []string{"0.24.4"},

	Home:     plugin.Home{Env: "QWEN_HOME", Default: "~/.qwen"},
	Sessions: []string{chatLog, subagentLogs},

	Credentials: []string{"home/oauth_creds.json", "home/mcp-oauth-tokens.json"},
	Config: []string{
		"home/settings.json", "home/.env", "home/trustedFolders.json", "home/QWEN.md", "home/AGENTS.md",
		"home/agents", "home/commands", "home/extensions", "home/hooks", "home/rules", "home/skills", "home/workflows",
		"work/.qwen/settings.json", "work/.qwen/.env", "work/.qwen/agents", "work/.qwen/commands", "work/.qwen/hooks",
		"work/.qwen/rules", "work/.qwen/skills", "work/.qwen/workflows", "work/.mcp.json", "work/.agents/skills",
	},
	State: []string{"home/extensions/extension-enablement.json"},
	Reads: []string{"user/.agents"},
	// Not settings.json or .env: they hold keys and other providers.
	Shared: []string{"QWEN.md", "AGENTS.md", "agents", "commands", "rules", "skills", "workflows"},

	// Nothing exported in the shell may outrank an account. Serve adds what the ways and keys use.
	Hushed: []string{
		"BAILIAN_CODING_PLAN_API_KEY", "BAILIAN_TOKEN_PLAN_API_KEY", "GOOGLE_VERTEX_BASE_URL", "OPENAI_API_BASE",
		"QWEN_API_KEY", "QWEN_BASE_URL", "QWEN_CODE_MODEL", "QWEN_DEFAULT_AUTH_TYPE", "QWEN_MODEL", "QWEN_OAUTH", "QWEN_OAUTH_MODELS",
	},
	Ways: ways,
	Keys: []plugin.Key{{Variable: openAIKey, Bearer: true}},

	// There is no DefaultURL: an OPENAI_API_KEY with no server may well be OpenAI's, and must not go to Alibaba.
	Endpoint:        openAIURL,
	EndpointAliases: []string{"OPENAI_API_BASE"},
	Dialect:         plugin.ChatCompletions,
	Hosts: []string{
		"dashscope.aliyuncs.com", "dashscope-intl.aliyuncs.com", "coding.dashscope.aliyuncs.com", "coding-intl.dashscope.aliyuncs.com",
		"token-plan.cn-beijing.maas.aliyuncs.com", "token-plan.ap-southeast-1.maas.aliyuncs.com", "generativelanguage.googleapis.com",
	},
	Clouds: []plugin.Cloud{{
		Switch: useVertex, Region: vertexRegion, DefaultRegion: "us-central1", Endpoint: "GOOGLE_VERTEX_BASE_URL",
		Hosts: []string{"aiplatform.googleapis.com", "{region}-aiplatform.googleapis.com", "oauth2.googleapis.com"},
		Reads: []string{"user/.config/gcloud"}, // Google's library ignores XDG_CONFIG_HOME
	}},

	Interactive: &plugin.Interactive{
		Args:  []string{"--resume={id}", "--approval-mode=default", "--chat-recording"},
		Model: []string{"--model={model}"},
		Note:  []string{"--append-system-prompt={note}"},
	},

	Efforts:      []string{"none", "low", "medium", "high", "xhigh", "max"},
	Capabilities: []plugin.Capability{plugin.CanResume, plugin.CanInterrupt, plugin.CanCount, plugin.CanMCP},
}

func main() { plugin.Serve(manifest, open, plugin.WithTracer(trace), plugin.WithKeys(keyUse)) }
