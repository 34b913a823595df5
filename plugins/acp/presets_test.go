package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"hmz.local/sdk/plugin/conformance"
	"hmz.local/sdk/plugin/plugintest"
	"hmz.local/sdk/plugin/sandbox"
)

func preset(t *testing.T, name string, env ...string) conformance.Subject {
	t.Helper()
	return conformance.Subject{Program: sandbox.Extra(t, name), Adapter: plugintest.Build(t, "."), Name: name, Preset: true, Env: env}
}

func TestConformanceOnGemini(t *testing.T) {
	conformance.Test(t, preset(t, "gemini", "GOOGLE_GEMINI_BASE_URL={url}", "GEMINI_API_KEY={token}", "GEMINI_MODEL=mock-1"))
}

// Only a file can point cline at a server.
const clineOnModel = `#!/bin/sh
export CLINE_PROVIDER_SETTINGS_PATH=$HOME/providers.json
echo "$PROVIDERS" >"$CLINE_PROVIDER_SETTINGS_PATH"
exec "$REAL" "$@"
`

func TestConformanceOnCline(t *testing.T) {
	subject := preset(t, "cline", "CLINE_PROVIDER=openai-compatible", "CLINE_API_KEY={token}",
		`PROVIDERS={"version":1,"providers":{"openai-compatible":{"updatedAt":"2026-01-01T00:00:00.000Z","tokenSource":"manual",`+
			`"settings":{"provider":"openai-compatible","baseUrl":"{url}/v1"}}}}`)
	subject.Env = append(subject.Env, "REAL="+subject.Program, "PATH="+filepath.Dir(subject.Program)+":/usr/bin:/bin")
	subject.Program = filepath.Join(t.TempDir(), "cline")
	if err := os.WriteFile(subject.Program, []byte(clineOnModel), 0o700); err != nil {
		t.Fatal(err)
	}
	conformance.Test(t, subject)
}

func TestConformanceOnCopilot(t *testing.T) {
	results, err := conformance.Run(t.Context(), preset(t, "copilot",
		"COPILOT_PROVIDER_BASE_URL={url}/v1", "COPILOT_PROVIDER_API_KEY={token}", "COPILOT_MODEL=mock-1", "COPILOT_OFFLINE=true"))
	if err != nil {
		t.Fatal(err)
	}
	for _, result := range results {
		// It puts words of its own for the server's, so that check fails. The kind must still be right.
		reworded := result.Check == "refused" && strings.Contains(result.Detail, "(HTTP 403)") && strings.Contains(result.Detail, "(refused)")
		if result.Outcome == conformance.Failed && !reworded {
			t.Errorf("%s: %s", result.Check, result.Detail)
		}
	}
}

func FuzzStatusIn(f *testing.F) {
	for words, want := range map[string]int{"400 go away": 400, "failed at http://h:500/v1 (HTTP 403).": 403, "429": 429, "5000 files": 0, "": 0} {
		if f.Add(words); statusIn(words) != want {
			f.Errorf("%q has the status %d, want %d", words, statusIn(words), want)
		}
	}
	f.Fuzz(func(t *testing.T, words string) {
		if status := statusIn(words); status != 0 && (status < 400 || status > 599) {
			t.Errorf("%q has the status %d", words, status)
		}
	})
}
