package main

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"hmz.local/sdk/plugin/conformance"
	"hmz.local/sdk/plugin/plugintest"
	"hmz.local/sdk/plugin/sandbox"
)

func TestMain(m *testing.M) { sandbox.Main(m) }

func TestManifest(t *testing.T) {
	m := cli.Manifest(manifest).Hush()
	if err := m.Validate(); err != nil || m.Endpoint != "MIMO_GATEWAY_URL" || !slices.Contains(m.Hushed, "MIMOCODE_AUTH_CONTENT") {
		t.Errorf("%v, with the endpoint %s and the hushed %s", err, m.Endpoint, m.Hushed)
	}
}

func TestClaudesSignInIsLeftAlone(t *testing.T) {
	if cli.Env["MIMOCODE_DISABLE_CLAUDE_CODE"] != "1" {
		t.Errorf("it sets %q", cli.Env)
	}
}

// standIn is the real opencode under mimo's name and variables.
const standIn = `#!/bin/sh
for name in CONFIG_CONTENT PERMISSION TEST_HOME DISABLE_AUTOUPDATE DISABLE_MODELS_FETCH DISABLE_PROJECT_CONFIG; do
	export "OPENCODE_$name=$(printenv "MIMOCODE_$name")"
done
exec "$REAL_OPENCODE" "$@"
`

func TestConformanceOnAStandIn(t *testing.T) {
	opencode, program := sandbox.Extra(t, "opencode"), filepath.Join(sandbox.TempDir(t), "mimo")
	if err := os.WriteFile(program, []byte(standIn), 0o755); err != nil {
		t.Fatal(err)
	}
	conformance.Test(t, conformance.Subject{Program: program, Adapter: plugintest.Build(t, "."), Env: []string{"REAL_OPENCODE=" + opencode}})
}
