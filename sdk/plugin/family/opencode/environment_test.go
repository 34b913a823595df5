package opencode

import (
	"strings"
	"testing"

	"hmz.local/sdk/plugin"
)

func TestAForkGetsVariablesUnderItsOwnNames(t *testing.T) {
	fork := CLI{Prefix: "MIMOCODE_", Gateway: "MIMO_GATEWAY_", Env: map[string]string{"OWN": "1"}}
	env, _, err := fork.environment(t.Context(), nil, plugin.Spec{})
	if err != nil || env["OWN"] != "1" || !strings.Contains(env["MIMOCODE_PERMISSION"], `"external_directory":"allow"`) {
		t.Errorf("got %q, and %v", env, err)
	}
	if _, err := fork.useServer(plugin.Spec{Model: "humanize/small"}, env, object{}); err != nil || env["MIMO_GATEWAY_MODEL"] != "small" {
		t.Errorf("behind a gateway, got %q, and %v", env, err)
	}
}
