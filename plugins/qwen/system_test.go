package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"hmz.local/sdk/plugin"
)

func TestAnAdministratorsSettingsStayInForce(t *testing.T) {
	file := filepath.Join(t.TempDir(), "settings.json")
	write := func(content string) {
		if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write(`{ // the company's
		"tools": {"exclude": ["web_fetch"]}, "mcp": {"allowed": ["wiki"]}, "general": {"enableAutoUpdate": true}}`)
	merged, err := overSystem(file, settings(plugin.Spec{}))
	text, _ := json.Marshal(merged)
	for _, want := range []string{`"exclude":["web_fetch","ask_user_question"]`, `"allowed":["wiki"]`, `"enableAutoUpdate":false`} {
		if err != nil || !strings.Contains(string(text), want) {
			t.Errorf("no %s in %s: %v", want, text, err)
		}
	}
	write("{")
	if _, err := overSystem(file, object{}); err == nil || !strings.Contains(err.Error(), file) {
		t.Errorf("a broken file gave %v", err)
	}
}
