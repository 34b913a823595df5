package main

import (
	"cmp"

	"hmz.local/sdk/plugin"
)

const (
	// envModel is kimi's alias for the model that KIMI_MODEL_* describe.
	envModel = "__kimi_env_model__"
	// endpointModel is asked of an endpoint when no model is named.
	endpointModel = "kimi-for-coding"

	providerType = "KIMI_MODEL_PROVIDER_TYPE"
)

func usesEnvModel(spec plugin.Spec) bool { return spec.Endpoint.URL != "" || spec.Sets(modelKey) }

// command says how to start kimi, and returns the spec with what is left to
// choose over the protocol.
func command(spec plugin.Spec) (plugin.Command, plugin.Spec) {
	env := map[string]string{
		"KIMI_CODE_NO_AUTO_UPDATE": "1",
		"KIMI_DISABLE_CRON":        "1", // a scheduled task would start a turn of its own
	}
	if len(spec.MCP) > 0 { // ACP has no limit for one server, and the default is a minute
		env["KIMI_MCP_TOOL_TIMEOUT_MS"] = "2000000000"
	}
	if spec.Endpoint.URL != "" {
		env[modelURL], env[modelKey] = spec.Endpoint.URL+"/v1", spec.Endpoint.Token
		if !spec.Sets(providerType) {
			env[providerType] = "kimi"
		}
	}
	if usesEnvModel(spec) {
		if spec.Model != "" || !spec.Sets(modelName) {
			env[modelName] = cmp.Or(spec.Model, endpointModel)
		}
		spec.Model = envModel // a resumed conversation would keep the model that it had
		if spec.Effort != "" && spec.Effort != "on" && spec.Effort != "off" {
			// kimi knows no levels for this model, but can be made to send one.
			env["KIMI_MODEL_THINKING_EFFORT"] = spec.Effort
			spec.Effort = "on"
		}
	}
	return plugin.Command{Args: []string{"acp"}, Env: env}, spec
}
