// Command hmz-plugin-claude is hmz's adapter for Claude Code. It holds one
// `claude --print` for each conversation, and speaks stream-json both ways.
//
// claude runs in bypassPermissions mode, with its own sandbox off in the fence. While a flow
// listens for permission_request it runs in its default mode, and then asks about neither reads nor
// what the user's rules allow. The flow's other hooks are claude's own, answered over its standard
// streams, and they hold under disableAllHooks. Tools come by --mcp-config, and skills by
// --add-dir.
//
// A fork takes the parent's history as it stands at the fork's first turn. A conversation whose
// process was killed before claude wrote its log resumes as lost. A /goal turn fails if claude
// stops before a verdict, as at CLAUDE_CODE_STOP_HOOK_BLOCK_CAP.
//
// Tokens come as each request completes. The cost and a sub-agent's output tokens come only with
// the end of the turn, and side requests only as sums, which a user's own prices count at the
// standard rates. claude names the window of one family of models only when that is the nearest to
// its limit.
//
// For an exported key in an online role on this machine, the gateway is claude's HTTPS proxy, so
// claude keeps Anthropic's address. Otherwise it is claude's base URL, and claude fetches neither
// its feature flags nor an organisation's server-managed settings.
//
// The log marks no turn's end, so a traced turn ends with the last thing done in it. A model call
// that leaves no answer in the log, such as a compaction's, is missing from the trace.
//
// The tests run the real claude against a scripted model. A shell script stands in for huge or
// malformed lines, a silent start, unasked turns and death by a signal. Sign-ins, connectors,
// clouds and limits are mocked. Managed settings, file-history/, tasks/ and efforts other than low
// were never run.
package main

import "hmz.local/sdk/plugin"

var manifest = plugin.Manifest{
	Name:        "claude",
	Version:     "0.1.0",
	Description: "Claude Code, by Anthropic",
	Aliases:     []string{"claude-code"},

	Program:       "claude",
	VersionArgs:   []string{"--version"},
	Install:       "npm install -g @anthropic-ai/claude-code",
	SignIn:        "claude auth login",
	SelfContained: true,
	Tested:        []string{"2.1.358"},

	Home: plugin.Home{Env: "CLAUDE_CONFIG_DIR", Default: "~/.claude"},
	Sessions: []string{
		"projects/*/{id}.jsonl",
		"projects/*/{id}", // sub-agents' logs and long tool results
		"session-env/{id}",
		"file-history/{id}",
		"tasks/{id}",
	},
	Credentials: []string{"home/.credentials.json", "home/.claude.json", "user/.claude.json", "config/anthropic"},
	State:       []string{"home/plugins/store"}, // data, which its built-in plugins write at each start
	Keychain:    true,
	Seeds:       map[string]string{"home/.claude.json": "{}\n"},
	Rewrites:    map[string][]string{"user/.claude.json": runKeys, "home/.claude.json": runKeys, "home/.config.json": runKeys},
	Config: []string{
		"user/.claude.json", "home/.claude.json", "home/.config.json", // each can name MCP servers
		"home/settings.json", "home/settings.local.json", "home/CLAUDE.md", "home/rules", "home/output-styles",
		"home/hooks", "home/plugins", "home/skills", "home/commands", "home/agents", "home/workflows",
		"home/local", // an installed claude
		"work/.mcp.json", "work/.claude/settings.json", "work/.claude/settings.local.json",
		"work/.claude/hooks", "work/.claude/skills", "work/.claude/commands", "work/.claude/agents", "work/.claude/workflows",
	},

	// Nothing exported in the shell may outrank an account. Serve adds what the ways and keys use.
	Hushed: []string{
		"ANTHROPIC_CUSTOM_HEADERS", "ANTHROPIC_OAUTH_TOKEN", "ANTHROPIC_PROFILE", "ANTHROPIC_UNIX_SOCKET",
		"ANTHROPIC_FEDERATION_RULE_ID", "ANTHROPIC_IDENTITY_TOKEN", "ANTHROPIC_IDENTITY_TOKEN_FILE",
		"ANTHROPIC_AWS_API_KEY", "ANTHROPIC_FOUNDRY_AUTH_TOKEN",
		"ANTHROPIC_MODEL", "ANTHROPIC_SMALL_FAST_MODEL", "CLAUDE_CODE_SUBAGENT_MODEL",
		"ANTHROPIC_DEFAULT_FABLE_MODEL", "ANTHROPIC_DEFAULT_OPUS_MODEL", "ANTHROPIC_DEFAULT_SONNET_MODEL", "ANTHROPIC_DEFAULT_HAIKU_MODEL",
		"CLAUDE_CODE_API_KEY_FILE_DESCRIPTOR", "CLAUDE_CODE_OAUTH_REFRESH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN_FILE_DESCRIPTOR",
		"CLAUDE_CODE_USE_ANTHROPIC_AWS", "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD", "CLAUDE_CODE_USE_GATEWAY",
	},
	Ways:    ways,
	Recipes: recipes,
	Catalog: catalog,
	Keys:    []plugin.Key{{Variable: authToken, Bearer: true}, {Variable: apiKey}},
	Shared: []string{
		"settings.json", "CLAUDE.md", "rules", "output-styles", "hooks", "skills", "commands", "agents", "workflows",
		// Not all of plugins, since claude writes its store there.
		"plugins/installed_plugins.json", "plugins/known_marketplaces.json", "plugins/marketplaces", "plugins/cache",
	},
	Moves: map[string]string{"config/anthropic": configDir},

	NamesPayer: true,
	Surveyed:   surveyed,
	Context: plugin.ContextSize{
		Variable: "CLAUDE_CODE_MAX_CONTEXT_TOKENS", Least: 64000,
		AnswerVariable: "CLAUDE_CODE_MAX_OUTPUT_TOKENS", Answer: 32000,
	},

	Endpoint:   baseURL,
	DefaultURL: "https://api.anthropic.com",
	Dialect:    plugin.AnthropicMessages,
	Hosts:      []string{"api.anthropic.com", "platform.claude.com", "claude.ai"},
	Clouds: []plugin.Cloud{{
		Switch: "CLAUDE_CODE_USE_BEDROCK", Endpoint: "ANTHROPIC_BEDROCK_BASE_URL",
		Region: "AWS_REGION", DefaultRegion: "us-east-1",
		Hosts: []string{"bedrock-runtime.{region}.amazonaws.com", "bedrock.{region}.amazonaws.com", "sts.{region}.amazonaws.com"},
		Reads: []string{"user/.aws"},
	}, {
		Switch: "CLAUDE_CODE_USE_MANTLE", Endpoint: "ANTHROPIC_BEDROCK_MANTLE_BASE_URL",
		Region: "AWS_REGION", DefaultRegion: "us-east-1",
		Hosts: []string{"bedrock-mantle.{region}.api.aws", "sts.{region}.amazonaws.com"},
		Reads: []string{"user/.aws"},
	}, {
		Switch: "CLAUDE_CODE_USE_VERTEX", Endpoint: "ANTHROPIC_VERTEX_BASE_URL",
		Region: "CLOUD_ML_REGION", DefaultRegion: "us-east5",
		Hosts: []string{
			"{region}-aiplatform.googleapis.com", "aiplatform.googleapis.com", "oauth2.googleapis.com",
			"aiplatform.{region}.rep.googleapis.com",                                    // for the regions "us" and "eu"
			"sts.googleapis.com", "iamcredentials.googleapis.com", "www.googleapis.com", // for federation and service accounts
		},
		Reads: []string{"user/.config/gcloud"},
	}, {
		Switch: "CLAUDE_CODE_USE_FOUNDRY", Endpoint: "ANTHROPIC_FOUNDRY_BASE_URL",
		Region: "ANTHROPIC_FOUNDRY_RESOURCE",
		Hosts:  []string{"{region}.services.ai.azure.com", "login.microsoftonline.com"},
		Reads:  []string{"user/.azure"},
	}},

	Shell: plugin.Shell{
		Prefix: "CLAUDE_CODE_SHELL_PREFIX",
		Omit:   `^source .*?/shell-snapshots/.*? 2>/dev/null \|\| true && `, // this machine's PATH and aliases
		Report: `pwd -P >\| ('[^']+'|\S+)$`,                                 // where the next command starts
	},

	ToolFence:   toolFence,
	Interactive: interactive,
	Client: &plugin.Client{
		Skills: "home/skills", EnvFlag: "--env",
		Get: []string{"mcp", "get"}, Add: []string{"mcp", "add", "--scope", "user"},
	},

	Skills:  ".claude/skills",
	Efforts: []string{"low", "medium", "high", "xhigh", "max", "ultracode"},
	Capabilities: []plugin.Capability{
		plugin.CanResume, plugin.CanFork, plugin.CanSteer, plugin.CanInterrupt,
		plugin.CanSchema, plugin.CanAsk, plugin.CanCount, plugin.CanPrice, plugin.CanPursue, plugin.CanCompact, plugin.CanDisallow,
		plugin.CanGauge, plugin.CanContinue, plugin.CanMCP, plugin.PreToolUse, plugin.PermissionRequest, plugin.SubagentStart, plugin.SubagentStop,
	},
}

func main() { plugin.Serve(manifest, open, plugin.WithTracer(trace), plugin.WithKeys(keyUse)) }

// runKeys are those of .claude.json that name a program, or let a project's settings name one.
var runKeys = []string{
	"mcpServers", "env", "apiKeyHelper", "hooks", "allowedTools", "hasTrustDialogAccepted",
	"enabledMcpjsonServers", "enableAllProjectMcpServers", "hasClaudeMdExternalIncludesApproved",
}
