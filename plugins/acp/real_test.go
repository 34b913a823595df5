package main

import (
	"testing"

	"hmz.local/sdk/plugin/conformance"
	"hmz.local/sdk/plugin/plugintest"
	"hmz.local/sdk/plugin/sandbox"
)

func TestMain(m *testing.M) { sandbox.Main(m) }

// CI runs the suite on opencode under its own adapter, and this one in e2e.
func TestConformanceOnOpencode(t *testing.T) {
	conformance.Test(t, conformance.Subject{
		Program: sandbox.Extra(t, "opencode"),
		Adapter: plugintest.Build(t, "."),
		Name:    "opencode",
		Args:    []string{"acp"},
		Env: []string{
			`OPENCODE_PERMISSION={"bash":"ask"}`, // so that every command needs the adapter's answer
			"OPENCODE_DISABLE_MODELS_FETCH=1",
			`OPENCODE_CONFIG_CONTENT={"model":"mock/mock-1","provider":{"mock":{"npm":"@ai-sdk/openai-compatible",` +
				`"options":{"baseURL":"{url}/v1","apiKey":"{token}"},"models":{"mock-1":{}}}}}`,
		},
	})
}
