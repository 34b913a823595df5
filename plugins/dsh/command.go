package main

import (
	"context"
	_ "embed"
	"encoding/json"
	"math"
	"path"

	"hmz.local/sdk/plugin"
)

//go:embed bridge.mjs
var bridge []byte

// endpointKey is the variable with Spec.Endpoint's token.
const endpointKey = "HMZ_ENDPOINT_KEY"

// sessionsDir is apart from dsh's own "sessions", whose logs are compressed: hmz
// could not mask a key in those, and dsh refuses a folder that has both kinds.
const sessionsDir = "hmz-sessions"

type object = map[string]any

// command says how to start dsh: its own headless profile, under a patch that
// swaps the one-task runner for the bridge. dsh keeps the user's home, and so
// finds its key by itself.
func command(ctx context.Context, host plugin.Host, spec plugin.Spec) (plugin.Command, error) {
	module, err := host.WriteScratch(ctx, "bridge.mjs", bridge)
	if err != nil {
		return plugin.Command{}, err
	}
	env := map[string]string{"DSH_PERMISSION_MODE": "danger-full-access"}
	patch := []object{
		{"insert": []object{{"id": "hmz-bridge", "name": module}}},
		{"id": "headless-startup", "disabled": true},
		{"id": "headless-runner", "disabled": true},
		{"id": "session-title-llm", "disabled": true}, // a paid request, for a list that hmz does not show
		{"id": "session-persistence-jsonl", "config": object{"root": path.Join(spec.Home, sessionsDir), "compression": "none"}},
		// These three would start turns that nobody asked for.
		{"id": "tool-goal", "disabled": true},
		{"id": "tool-jobs", "config": object{"completionDelivery": "quiet"}},
		{"id": "tool-subagent", "config": object{"provider": "spawn", "toolName": "subagent", "backgroundMode": "one-shot"}},
	}
	if spec.HasAccount() { // settings.yaml would outrank the environment, and the row below
		patch = append(patch, object{"id": "settings", "disabled": true})
	}
	if endpoint := spec.Endpoint; endpoint.URL != "" {
		env[endpointKey] = endpoint.Token
		patch = append(patch,
			object{"id": "llm-deepseek", "config": object{"baseURL": endpoint.URL + "/v1", "apiKeyEnv": endpointKey}},
			object{"id": "tool-web", "disabled": true}, // a search goes to DeepSeek, with the user's key
		)
	}
	for _, server := range spec.MCP {
		patch = append(patch, object{"insert": []object{{"id": "hmz-mcp-" + server.Name, "name": "@deepseek-ai/dsh-mcp-client", "config": object{
			"serverName": server.Name, "transport": "streamable-http", "url": server.URL,
			"headers":           object{"Authorization": "Bearer " + server.Token},
			"toolCallTimeoutMs": math.MaxInt32, "failOnStartupError": true,
		}}}})
	}
	if spec.Skills != "" { // a second provider, so that the user's keeps its settings
		patch = append(patch, object{"insert": []object{{"id": "hmz-skills", "name": "@deepseek-ai/dsh-skill-filesystem", "config": object{
			"providerName": "hmz", "includeDefaultRoots": false, "customSkillDirs": []string{spec.Skills},
		}}}})
	}
	content, err := json.Marshal(patch) // JSON is YAML
	if err != nil {
		return plugin.Command{}, err
	}
	file, err := host.WriteScratch(ctx, "hmz.patch.yml", content)
	return plugin.Command{Args: []string{"--profile", "headless", "--patch", file}, Env: env}, err
}
