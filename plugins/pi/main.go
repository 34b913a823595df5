// Command hmz-plugin-pi is hmz's adapter for pi. It holds one `pi --mode rpc` for each conversation.
//
// The driver is package hmz.local/sdk/plugin/family/pi. For an account's own server it loads a
// temporary extension that adds the provider hmz, so models.json never changes. A model that is not
// in pi's catalogue takes only text, and thinks only if it is given an effort.
//
// pi hears a steer once the running tools have ended. It loads a project's .pi folder only if the
// user has trusted it, and the adapter cancels an extension's dialogs. The clouds and the way
// gemini-gateway were never run.
package main

import (
	"context"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/family/pi"
)

var manifest = pi.Manifest(plugin.Manifest{
	Name:        "pi",
	Version:     "0.1.0",
	Description: "pi, by Earendil Works",

	Program: "pi",
	Install: "npm install -g @earendil-works/pi-coding-agent",
	Least:   "1.0.4", // the first with every flag that is used here
	SignIn:  "pi auth login PROVIDER",
	Tested:  []string{"1.10.0"},

	Home:        plugin.Home{Env: "PI_CODING_AGENT_DIR", Default: "~/.pi/agent"},
	Credentials: []string{"home/auth.json", "home/auth.json.lock", "home/models.json"}, // the last may hold keys
	Config: []string{
		"home/settings.json", "home/models.json", "home/mcp.json", "home/trust.json", "home/keybindings.json",
		"home/AGENTS.md", "home/AGENTS.MD", "home/AGENTS.override.md", "home/CLAUDE.md", "home/CLAUDE.MD",
		"home/SYSTEM.md", "home/APPEND_SYSTEM.md",
		"home/extensions", "home/skills", "home/prompts", "home/npm", "home/git", "home/bin",
		"work/.pi", "work/.agents/skills",
	},
	Reads: []string{"user/.agents"},

	Hushed: hushed,
	Ways:   []plugin.Way{{Name: "login", Help: "start pi, for you to type /login and then /quit", Login: []string{"--no-session"}}},
	// Not models.json, which holds keys, or settings.json, whose packages are installed in the user's home.
	Shared: []string{"AGENTS.md", "SYSTEM.md", "APPEND_SYSTEM.md", "mcp.json", "trust.json", "extensions", "skills", "prompts"},
	Catalog: plugin.Catalog{
		Args:  []string{"--mode", "rpc", "--no-session", "--no-mcp", "--offline"},
		Input: `{"type":"get_available_models"}` + "\n",
		Path:  "data.models.id",
	},
	Skills: ".",
})

var cli = pi.CLI{Name: "pi", ResumeFlag: "--session", VariableMark: "$", Settled: "agent_settled"}

func open(ctx context.Context, host plugin.Host, spec plugin.Spec) (plugin.Session, error) {
	args := []string{"--offline"} // no updates or downloads; the model is still reached
	if spec.Skills != "" {
		args = append(args, "--skill", spec.Skills)
	}
	return cli.Open(ctx, host, spec, plugin.Command{Args: args})
}

func main() {
	plugin.Serve(manifest, open, plugin.WithTracer(pi.Trace), plugin.WithKeys(pi.KeyUse(manifest)))
}

// hushed are the variables that choose a key or a server.
var hushed = []string{
	"AI_GATEWAY_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_OAUTH_TOKEN", "ANT_LING_API_KEY",
	"AWS_ACCESS_KEY_ID", "AWS_BEARER_TOKEN_BEDROCK", "AWS_PROFILE", "AWS_REGION", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN",
	"AZURE_OPENAI_API_KEY", "AZURE_OPENAI_API_VERSION", "AZURE_OPENAI_BASE_URL", "AZURE_OPENAI_DEPLOYMENT_NAME_MAP",
	"AZURE_OPENAI_RESOURCE_NAME", "BASETEN_API_KEY", "CEREBRAS_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN", "CLOUDFLARE_ACCOUNT_ID",
	"CLOUDFLARE_API_KEY", "CLOUDFLARE_GATEWAY_ID", "COPILOT_GITHUB_TOKEN", "DEEPSEEK_API_KEY", "FIREWORKS_API_KEY", "GEMINI_API_KEY",
	"GOOGLE_API_KEY", "GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_CLOUD_API_KEY", "GROK_CODE_XAI_API_KEY", "GROQ_API_KEY", "HF_TOKEN",
	"KIMI_API_KEY", "META_API_KEY", "MINIMAX_API_KEY", "MINIMAX_CN_API_KEY", "MISTRAL_API_KEY", "MOONSHOT_API_KEY", "NVIDIA_API_KEY",
	"OPENAI_API_KEY", "OPENCODE_API_KEY", "OPENROUTER_API_KEY", "QWEN_TOKEN_PLAN_API_KEY", "QWEN_TOKEN_PLAN_CN_API_KEY",
	"QWEN_TOKEN_PLAN_INDIVIDUAL_API_KEY", "QWEN_TOKEN_PLAN_INDIVIDUAL_CN_API_KEY", "QWEN_TOKEN_PLAN_TEAM_API_KEY",
	"QWEN_TOKEN_PLAN_TEAM_CN_API_KEY", "RADIUS_API_KEY", "TOGETHER_API_KEY", "TYPESAFE_API_KEY", "XAI_API_KEY", "XIAOMI_API_KEY",
	"XIAOMI_TOKEN_PLAN_AMS_API_KEY", "XIAOMI_TOKEN_PLAN_CN_API_KEY", "XIAOMI_TOKEN_PLAN_SGP_API_KEY", "ZAI_API_KEY",
	"ZAI_CODING_CN_API_KEY",
}
