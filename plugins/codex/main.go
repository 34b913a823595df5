// Command hmz-plugin-codex is hmz's adapter for Codex. It holds one
// `codex app-server` for each conversation, and speaks JSON-RPC with it.
//
// codex runs with the approval policy never and the sandbox danger-full-access. While a flow
// listens for permission_request the policy is untrusted, and the flow answers about commands (as
// Bash) and patches. No hook sees the JavaScript of exec, but each tool that it calls passes
// pre_tool_use. A sub-agent's hook has no task.
//
// Under an account the key is the first that is set of CODEX_PROVIDER_KEY, CODEX_API_KEY and
// OPENAI_API_KEY, and the server the first of CODEX_PROVIDER_URL, OPENAI_BASE_URL and
// OPENAI_API_BASE. Behind the gateway codex uses no WebSockets, and takes its models' limits from
// its bundled list. Going direct, it tells only the tier that it asked for.
//
// A conversation's log, its rollout, has no line for a request. So a traced model call starts at
// the prompt or tool result before it, and one that fails has no span. The epic does not keep a
// sub-agent's rollout, so the trace lacks its work and tokens. A web search counts as an unknown
// line.
//
// The tests run the real codex against a scripted model, which also plays the usage limit and
// strict mode's rejection. Never run: Azure, an administrator's requirements, a goal that ends
// blocked, paused or limited, a question for a secret, and efforts other than low.
package main

import "hmz.local/sdk/plugin"

var manifest = plugin.Manifest{
	Name:        "codex",
	Version:     "0.1.0",
	Description: "Codex, by OpenAI",

	Program:     "codex",
	VersionArgs: []string{"--version"},
	Install:     "npm install -g @openai/codex",
	SignIn:      "codex login",
	Helpers:     []string{"codex-code-mode-host"},
	Tested:      []string{"0.177.3"},

	Home:        plugin.Home{Env: "CODEX_HOME", Default: "~/.codex"},
	Shell:       plugin.Shell{Login: true, Path: true},
	Sessions:    []string{"sessions/*/*/*/rollout-*{id}.jsonl"},
	Credentials: []string{"home/auth.json"},
	Config: []string{
		"home/config.toml", "home/.env", "home/hooks.json", "home/hooks", "home/rules",
		"home/AGENTS.md", "home/AGENTS.override.md", "home/agents", "home/prompts", "home/skills", "home/plugins",
		"home/packages", // an installed codex
		// Not all of .codex, which is its home when the workdir is ~.
		"work/.codex/config.toml", "work/.codex/hooks.json", "work/.codex/hooks", "work/.codex/rules",
		"work/.codex/agents", "work/.codex/skills", "work/.agents/skills",
	},
	Reads: []string{"user/.agents"},

	// Nothing exported in the shell may outrank an account. Serve adds what the ways and keys use.
	Hushed: []string{
		"AZURE_OPENAI_API_KEY", "AZURE_OPENAI_API_VERSION", "AZURE_OPENAI_BASE_URL",
		"CODEX_AUTHAPI_BASE_URL", "CODEX_OSS_BASE_URL",
		"OPENAI_ORGANIZATION", "OPENAI_PROJECT",
	},
	Ways:    ways,
	Recipes: recipes,
	Catalog: plugin.Catalog{Args: []string{"debug", "models"}, Path: "models.slug"},
	Keys: []plugin.Key{
		{Variable: endpointKey, Bearer: true}, {Variable: "CODEX_API_KEY", Bearer: true}, {Variable: "OPENAI_API_KEY", Bearer: true},
	},
	// Not .env, which may hold keys.
	Shared: []string{"config.toml", "hooks.json", "hooks", "rules", "AGENTS.md", "AGENTS.override.md", "agents", "prompts", "skills", "plugins"},

	NamesPayer: true,
	Surveyed:   plugin.AWSVariables,
	Context:    plugin.ContextSize{Args: []string{"--config", "model_context_window=" + plugin.TokensPlaceholder}, Least: 32000},

	Authority:       "CODEX_CA_CERTIFICATE",
	Endpoint:        endpointURL, // codex does not read it; under an account, the adapter makes a provider of it
	EndpointAliases: []string{"OPENAI_BASE_URL", "OPENAI_API_BASE"},
	DefaultURL:      "https://api.openai.com",
	Dialect:         plugin.OpenAIResponses,
	Hosts:           []string{"chatgpt.com", "auth.openai.com", "api.openai.com"},

	// For a model that it does not know, codex offers plain tools and waits for the answers to its questions.
	TrialModel: "mock-1",

	Skills:     ".",
	HookServer: true,
	ToolFence:  toolFence,

	Interactive: interactive,
	Client: &plugin.Client{
		Skills: "user/.agents/skills", EnvFlag: "--env",
		Get: []string{"mcp", "get"}, Add: []string{"mcp", "add"},
	},

	Efforts: []string{"low", "medium", "high", "xhigh", "max", "ultra"},
	Capabilities: []plugin.Capability{
		plugin.CanResume, plugin.CanFork, plugin.CanSteer, plugin.CanInterrupt,
		plugin.CanSchema, plugin.CanAsk, plugin.CanCount, plugin.CanPursue, plugin.CanCompact,
		plugin.CanGauge, plugin.CanContinue, plugin.CanMCP, plugin.PreToolUse, plugin.PermissionRequest, plugin.SubagentStart, plugin.SubagentStop,
	},
}

func main() { plugin.Serve(manifest, open, plugin.WithTracer(trace), plugin.WithKeys(keyUse)) }
