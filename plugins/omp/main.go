// Command hmz-plugin-omp is hmz's adapter for Oh My Pi. It holds one `omp --mode rpc` for each conversation.
//
// The driver is package hmz.local/sdk/plugin/family/pi. A temporary file, given by --config, lies
// over the user's settings.
//
// In the fence ~/.omp moves to /dev/shm, but for the home in it. So omp may miss the user's agents
// and SYSTEM.md, and a sign-in that `omp config init-xdg` has moved. Without namespaces other
// agents can write in that folder, and it stays until a reboot.
//
// omp's HTTP client retries a 429 for about 30 s before omp tells of it, and side requests are
// missing from its stream. The gateway sees both. Only the build from npm was run, by `make
// test-clis`.
package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"maps"
	"strings"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/family/pi"
)

var manifest = pi.Manifest(plugin.Manifest{
	Name:        "omp",
	Version:     "0.1.0",
	Description: "Oh My Pi, by Stencil Labs",
	Aliases:     []string{"oh-my-pi"},

	Program: "omp",
	Install: "npm install -g bun @oh-my-pi/pi-coding-agent",
	Least:   "18.2.3",
	SignIn:  "omp auth-broker login",
	Tested:  []string{"18.2.3"},

	Home:        plugin.Home{Env: "PI_CODING_AGENT_DIR", Default: "~/.omp/agent"},
	Sessions:    []string{"sessions/*/*_{id}"}, // sub-agents' logs, and long outputs
	Credentials: []string{"home/agent.db", "home/agent.db-wal", "home/models.yml", "home/.env"},
	Config: []string{
		"home/config.yml", "home/config.yaml", "home/settings.json", "home/models.yml", "home/models.yaml", "home/models.json",
		"home/.env", "home/mcp.json", "home/.mcp.json", "home/ssh.json", "home/lsp.json", "home/AGENTS.md", "home/RULES.md",
		"home/SYSTEM.md", "home/APPEND_SYSTEM.md", "home/agents", "home/commands", "home/extensions", "home/hooks",
		"home/instructions", "home/modules", "home/prompts", "home/rules", "home/skills", "home/tools",
		"user/.omp/plugins", "user/.omp/.env",
		"work/.omp", "work/.mcp.json", "work/mcp.json", "work/.agent", "work/.agents",
		// omp also takes tools, hooks and servers from other agents' folders.
		"work/.claude/settings.json", "work/.claude/mcp.json", "work/.claude/.mcp.json", "work/.claude/commands", "work/.claude/extensions",
		"work/.claude/hooks", "work/.claude/skills", "work/.claude/tools",
		"work/.codex/config.toml", "work/.codex/commands", "work/.codex/extensions", "work/.codex/hooks", "work/.codex/prompts",
		"work/.codex/skills", "work/.codex/tools",
		"work/.cursor", "work/.gemini", "work/.opencode", "work/opencode.json",
		"work/.windsurf", "work/.vscode/mcp.json",
	},
	SharedConfig: []string{"work/bunfig.toml"}, // bun runs what it preloads
	Reads:        []string{"user/.agents", "user/.omp/natives"},

	Hushed: hushed,
	Clouds: []plugin.Cloud{{Switch: "CLAUDE_CODE_USE_FOUNDRY", Endpoint: "FOUNDRY_BASE_URL"}},
	// Not config.yml or models.yml, which can choose another provider.
	Shared:  []string{"AGENTS.md", "RULES.md", "SYSTEM.md", "mcp.json", "agents", "commands", "extensions", "hooks", "prompts", "rules", "skills", "tools"},
	Catalog: plugin.Catalog{Args: []string{"models", "--json"}, Path: "models.selector"},
})

func main() {
	plugin.Serve(manifest, open, plugin.WithTracer(pi.Trace), plugin.WithKeys(pi.KeyUse(manifest)))
}

var cli = pi.CLI{Name: "omp", ResumeFlag: "--resume", Settled: "agent_end", Profiles: []string{"OMP_PROFILE", "PI_PROFILE"}, Greeting: []pi.Order{
	{"type": "negotiate_protocol", "protocolVersion": 2}, // the first cuts a record down to 1 MiB
	{"type": "set_subagent_subscription", "level": "events"},
}}

type object = map[string]any

func open(ctx context.Context, host plugin.Host, spec plugin.Spec) (plugin.Session, error) {
	content, err := json.Marshal(settings(spec)) // JSON is YAML
	if err != nil {
		return nil, err
	}
	file, err := host.WriteScratch(ctx, "hmz.yml", content)
	if err != nil {
		return nil, err
	}
	// A title is a paid request. Started in ~, omp would move to another folder.
	args := []string{"--config", file, "--approval-mode", "yolo", "--no-title", "--allow-home"}
	if _, served := pi.Model(spec); served { // omp would seek a name with a colon before the extension has added it
		args = append(args, "--model", "@default")
	}
	env := map[string]string{}
	maps.Copy(env, confine(spec))
	if relay, routed := spec.Routes["anthropic"]; routed {
		// hmz's extension for omp redirects fetch to the gateway, but omp calls Anthropic through fetch only if it has a proxy. So it gets a
		// dummy one, which the extension drops.
		env["PI_PROXY_ANTHROPIC"] = relay.URL
	}
	return cli.Open(ctx, host, spec, plugin.Command{Args: args, Env: env})
}

// confine moves ~/.omp, but for the home in it, to the fence's private memory. omp must write
// in ~/.omp/run, where an omp outside the fence keeps the sockets of brokers that start commands.
func confine(spec plugin.Spec) map[string]string {
	if !spec.Fenced {
		return nil
	}
	const deepestHome = 32 // omp joins the first variable to ~
	// Without namespaces /dev/shm is everyone's, and omp would load plugins left under a known name.
	root := "dev/shm/omp-" + rand.Text()[:12]
	return map[string]string{"PI_CONFIG_DIR": strings.Repeat("../", deepestHome) + root, "PI_CODING_AGENT_DIR": spec.Home}
}

// settings go on top of the user's, for this process alone.
func settings(spec plugin.Spec) object {
	off := object{"enabled": false}
	all := object{
		// A job in the background would outlive an interrupt, and start turns that nobody asked for.
		"async": off, "bash": object{"autoBackground": off}, "eval": object{"autoBackground": off},

		"interruptMode": "wait", // a steer does not cut a tool short
		"marketplace":   object{"autoUpdate": "off"},
	}
	if model, served := pi.Model(spec); served { // no side job or fallback may go past the server
		roles := object{}
		for _, role := range []string{"default", "smol", "slow", "vision", "plan", "commit", "tiny", "task", "advisor"} {
			roles[role] = model
		}
		all["modelRoles"] = roles
		all["retry"] = object{"modelFallback": false}
	}
	return all
}

// hushed are the variables that choose a key or a server, or a profile that would move its home.
var hushed = []string{
	"ABLITERATION_API_KEY", "AIAND_API_KEY", "AIMLAPI_API_KEY", "AI_GATEWAY_API_KEY", "ALIBABA_CODING_PLAN_API_KEY",
	"ALIBABA_TOKEN_PLAN_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "ANTHROPIC_FOUNDRY_API_KEY", "ANTHROPIC_OAUTH_TOKEN",
	"AWS_ACCESS_KEY_ID", "AWS_BEARER_TOKEN_BEDROCK", "AWS_PROFILE", "AWS_REGION", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN",
	"AZURE_OPENAI_API_KEY", "BAILIAN_TOKEN_PLAN_API_KEY", "BASETEN_API_KEY", "BIGMODEL_API_KEY", "CEREBRAS_API_KEY",
	"CHARM_HYPER_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_USE_FOUNDRY", "CLINE_API_KEY", "CLOUDFLARE_AI_GATEWAY_API_KEY",
	"COMMAND_CODE_API_KEY", "COPILOT_GITHUB_TOKEN", "COREWEAVE_API_KEY", "COREWEAVE_PROJECT", "CURSOR_ACCESS_TOKEN",
	"DEEPINFRA_API_KEY", "DEEPSEEK_API_KEY", "DEVIN_API_KEY", "FIREPASS_API_KEY", "FIREWORKS_API_KEY", "FOUNDRY_BASE_URL",
	"FUGU_API_KEY", "GEMINI_API_KEY", "GITLAB_TOKEN", "GMI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_APPLICATION_CREDENTIALS",
	"GOOGLE_CLOUD_API_KEY", "GOOGLE_CLOUD_LOCATION", "GOOGLE_CLOUD_PROJECT", "GROK_CODE_XAI_API_KEY", "GROQ_API_KEY", "HF_TOKEN",
	"HUGGINGFACE_HUB_TOKEN", "HYPER_API_KEY", "KILO_API_KEY", "KIMI_API_KEY", "LITELLM_API_KEY", "LLAMA_CPP_API_KEY",
	"LM_STUDIO_API_KEY", "META_API_KEY", "MINIMAX_API_KEY", "MINIMAX_CODE_API_KEY", "MINIMAX_CODE_CN_API_KEY", "MISTRAL_API_KEY",
	"MODEL_API_KEY", "MOONSHOT_API_KEY", "NANO_GPT_API_KEY", "NOVITA_API_KEY", "NVIDIA_API_KEY", "OLLAMA_API_KEY",
	"OLLAMA_CLOUD_API_KEY", "OMP_AUTH_BROKER_TOKEN", "OMP_AUTH_BROKER_URL", "OMP_PROFILE", "OPENAI_API_BASE", "OPENAI_API_KEY",
	"OPENAI_BASE_URL", "OPENAI_CODEX_OAUTH_TOKEN", "OPENCODE_API_KEY", "OPENROUTER_API_KEY", "PI_PROFILE", "QIANFAN_API_KEY",
	"QWEN_OAUTH_TOKEN", "QWEN_PORTAL_API_KEY", "SAKANA_API_KEY", "SILICONFLOW_API_KEY", "SILICONFLOW_CN_API_KEY", "SYNTHETIC_API_KEY",
	"TOGETHER_API_KEY", "UMANS_AI_CODING_PLAN_API_KEY", "VENICE_API_KEY", "VERCEL_AI_GATEWAY_API_KEY", "VLLM_API_KEY",
	"WAFER_SERVERLESS_API_KEY", "WANDB_API_KEY", "XAI_API_KEY", "XAI_OAUTH_TOKEN", "XIAOMI_API_KEY", "XIAOMI_TOKEN_PLAN_AMS_API_KEY",
	"XIAOMI_TOKEN_PLAN_CN_API_KEY", "XIAOMI_TOKEN_PLAN_SGP_API_KEY", "YOLO_AUTO_API_KEY", "ZAI_API_KEY", "ZENMUX_API_KEY",
	"ZHIPU_API_KEY",
}
