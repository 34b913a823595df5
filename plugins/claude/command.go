package main

import (
	"context"
	"encoding/json"
	"maps"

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
