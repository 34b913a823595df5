package main

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/google/uuid"

	"hmz.local/sdk/plugin"
)

// command says how to start claude. Values are joined to their flags, so that
// none can be read as another flag.
func command(ctx context.Context, host plugin.Host, spec plugin.Spec) (plugin.Command, error) {
	args := []string{
		"--print", "--verbose", "--input-format=stream-json", "--output-format=stream-json",
		"--include-partial-messages",     // this gives each request's final token count, and keeps a long answer from looking silent
		"--permission-prompt-tool=stdio", // without it, prompts and questions are denied unseen
	}
	env := map[string]string{
		// A background task would outlive its turn, and then start one of its own.
		"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
		"CLAUDE_CODE_FORWARD_SUBAGENT_TEXT":    "1",
	}
	guard := guardFor(spec)
	args = append(args, guard.args...)
	settings := guard.settings
	mode := "bypassPermissions"
	switch {
	case spec.Fenced:
		env["IS_SANDBOX"] = "1" // without it, claude refuses bypassPermissions to root
		settings["sandbox"] = object{"enabled": false}
	case spec.Root:
		mode = "acceptEdits" // claude refuses bypassPermissions to root, so the adapter allows each request instead
	}
	if spec.Hooked(plugin.PermissionRequest) {
		mode = "default" // in the other modes claude would hardly ever ask for permission
	}
	args = append(args, "--permission-mode="+mode)
	if spec.Skills != "" {
		args = append(args, "--add-dir="+spec.Skills)
	}
	if len(spec.MCP) > 0 {
		file, err := host.WriteScratch(ctx, "mcp.json", mcpConfig(spec.MCP))
		if err != nil {
			return plugin.Command{}, err
		}
		args = append(args, "--mcp-config="+file)
	}
	if spec.Model != "" {
		args = append(args, "--model="+spec.Model)
	}
	if spec.Effort != "" {
		args = append(args, "--effort="+spec.Effort)
	}
	if spec.Resume != "" {
		args = append(args, "--resume="+spec.Resume)
	}
	if spec.Fork {
		args = append(args, "--fork-session")
	}
	for _, tool := range spec.DisallowedTools {
		args = append(args, "--disallowedTools="+tool)
	}
	forced := guard.env
	if len(spec.Hooks) > 0 || len(spec.MCP) > 0 || spec.Skills != "" { // claude's simple and safe modes would silently drop these
		forced["CLAUDE_CODE_SIMPLE"] = "0"
		forced["CLAUDE_CODE_SAFE_MODE"] = "0"
	}
	maps.Copy(forced, gatewayEnv(spec))
	if spec.HasAccount() {
		maps.Copy(forced, route(spec))
		settings["apiKeyHelper"] = ""
	}
	if len(forced) > 0 {
		// The "env" of the user's settings outranks the process's environment, and --settings outranks both.
		maps.Copy(env, forced)
		settings["env"] = forced
	}
	if usesKey(spec) {
		// No settings file then chooses a key, a server or a model. claude also ignores its sign-in.
		env["CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST"] = "1"
	}
	if len(settings) > 0 {
		content, _ := json.Marshal(settings) // strings and booleans
		file, err := host.WriteScratch(ctx, "settings.json", content)
		if err != nil {
			return plugin.Command{}, err
		}
		args = append(args, "--settings="+file)
	}
	return plugin.Command{Args: args, Env: env, Shared: guard.shared}, nil
}

// A guard is what claude must be started with, so that its agent reaches neither the
// account's connectors nor claude's own sign-in and state.
type guard struct {
	args     []string
	env      map[string]string // which must outrank the "env" of the user's settings
	settings object
	shared   []string // as in plugin.Command
}

func guardFor(spec plugin.Spec) guard {
	g := guard{env: map[string]string{}, settings: object{}}
	var denied []string
	if spec.Connectors {
		g.env["MCP_CONNECTION_NONBLOCKING"] = "0" // or the first prompt would go without their tools
	} else {
		g.env["ENABLE_CLAUDEAI_MCP_SERVERS"] = "false"
		g.settings["disableClaudeAiConnectors"] = true
		denied = append(denied, "RemoteTrigger") // it starts work in the cloud, which has the connectors
	}
	if spec.OnlyGivenServers() {
		allowed := []object{}
		for _, server := range spec.MCP {
			allowed = append(allowed, object{"serverName": server.Name})
		}
		g.settings["allowedMcpServers"] = allowed
	}
	if spec.Fenced {
		id := spec.Resume
		if id == "" || spec.Fork {
			id = uuid.NewString()
			g.args = append(g.args, "--session-id="+id)
		}
		denied = append(denied, fileRules(spec, id)...)
		denied = append(denied, "EnterPlanMode") // its plan would lie among the user's own
		g.shared = resultsOf(spec, id)
		g.env["CLAUDE_CODE_DISABLE_AUTO_MEMORY"] = "1" // the user's own sessions would obey what is saved there
		g.env["CLAUDE_CODE_DISABLE_IN_PROCESS_SHELL_READS"] = "1"
	}
	if spec.ShellPrefix != "" {
		g.env[manifest.Shell.Prefix] = spec.ShellPrefix
	}
	if len(denied) > 0 {
		g.settings["permissions"] = object{"deny": denied}
	}
	return g
}

const configDir = "ANTHROPIC_CONFIG_DIR"

// tiers are the models that claude picks by itself, for sub-agents and side requests.
var tiers = []string{
	"ANTHROPIC_DEFAULT_FABLE_MODEL", "ANTHROPIC_DEFAULT_OPUS_MODEL", "ANTHROPIC_DEFAULT_SONNET_MODEL", "ANTHROPIC_DEFAULT_HAIKU_MODEL",
}

// route returns the variables that hold claude to an account or an endpoint.
// They empty whatever else would choose a provider, or send another key along.
func route(spec plugin.Spec) map[string]string {
	env := map[string]string{}
	for _, name := range manifest.Hush().Hushed {
		isClaudes := strings.HasPrefix(name, "ANTHROPIC_") || strings.HasPrefix(name, "CLAUDE_")
		outranksEndpoint := spec.Endpoint.URL != "" && (name == apiKey || strings.HasPrefix(name, "CLAUDE_CODE_USE_"))
		if isClaudes && name != configDir && !spec.Sets(name) || outranksEndpoint {
			env[name] = ""
		}
	}
	if spec.Endpoint.URL != "" {
		env[baseURL] = spec.Endpoint.URL
		env[authToken] = spec.Endpoint.Token
		// With a bearer token for another server, claude keeps to 400,000 tokens of its context.
		if spec.Endpoint.APIKey || manifest.AtVendor(spec.Endpoint) {
			env[apiKey] = spec.Endpoint.Token
			env[authToken] = ""
		}
	}
	if usesKey(spec) && isForeign(spec.Model) { // such a server may have none of Anthropic's models
		for _, tier := range tiers {
			if !spec.Sets(tier) {
				env[tier] = spec.Model
			}
		}
	}
	return env
}

func usesKey(spec plugin.Spec) bool {
	return spec.Endpoint.URL != "" || spec.Sets(apiKey) || spec.Sets(authToken)
}

func isForeign(model string) bool {
	return model != "" && !slices.ContainsFunc([]string{"claude", "fable", "opus", "sonnet", "haiku", "default", "best"},
		func(word string) bool { return strings.Contains(model, word) })
}
