package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/host/client"
	"hmz.local/sdk/plugin/sandbox"
	"hmz.local/sdk/plugin/testmodel"
)

func (s *stage) writeHome(name, content string) {
	s.must(os.WriteFile(filepath.Join(s.Spec.Home, name), []byte(content), 0o600))
}

// directKey is an account that goes round the gateway, to another vendor.
func directKey(s *stage) {
	s.writeHome("settings.json", fmt.Sprintf(`{"apiKeyHelper": "echo own", "env": {"ANTHROPIC_BASE_URL": "%s/own",
		"ANTHROPIC_API_KEY": "own", "ANTHROPIC_AUTH_TOKEN": "own", "ANTHROPIC_DEFAULT_HAIKU_MODEL": "own"}}`, s.model.URL))
	s.Spec.Variables, s.Spec.Model, s.Spec.DisallowedTools = []string{apiKey, baseURL}, "vendor-1", []string{"WebSearch", "Write"}
	s.must(s.turn(s.open(), `CALL<<Agent {"description":"look","prompt":"hello","model":"haiku"}>>`).Err)
	if len(s.model.Requests()) < 3 {
		s.Error("the sub-agent asked no model")
	}
	for _, r := range s.model.Requests() {
		offered := slices.ContainsFunc(r.Tools, func(tool testmodel.Tool) bool { return slices.Contains(s.Spec.DisallowedTools, tool.Name) })
		if r.Key != "made-up" || r.Path != "/v1/messages" || r.Model != "vendor-1" || offered {
			s.Errorf("%s was asked at %s with the key %q; a disallowed tool was offered: %t", r.Model, r.Path, r.Key, offered)
		}
	}
}

// login is an account whose sign-in must outrank the keys in shared settings.
func login(s *stage) {
	s.writeHome("settings.json", `{"apiKeyHelper": "echo own", "env": {"ANTHROPIC_API_KEY": "own", "CLAUDE_CODE_OAUTH_TOKEN": "own"}}`)
	s.writeHome(".credentials.json",
		`{"claudeAiOauth": {"accessToken": "signed-in", "refreshToken": "r", "expiresAt": 4102444800000, "scopes": ["user:inference"]}}`)
	s.Spec.Account, s.Spec.Variables = true, []string{baseURL}
	s.wantAnswer(s.turn(s.open(), "SAY<<in>>"), "in")
	if key := s.lastRequest().Key; key != "signed-in" {
		s.Errorf("the key is %q, want the account's sign-in", key)
	}
}

func anotherHome(s *stage) {
	s.Spec.Endpoint = plugin.Endpoint{URL: s.model.URL, Token: "first"}
	first := s.open()
	s.wantAnswer(s.turn(first, "SAY<<one>>"), "one")
	logs := func() []string {
		found, _ := filepath.Glob(filepath.Join(s.Spec.Home, plugin.SessionPatterns(manifest.Sessions, first.ID())[0]))
		return found
	}
	s.until("the answer is in the log", func() bool {
		return slices.ContainsFunc(logs(), func(log string) bool {
			content, _ := os.ReadFile(log)
			return bytes.Contains(content, []byte(`"text":"one"`))
		})
	})
	first.Close()

	log, home := logs()[0], sandbox.TempDir(s.T)
	moved := home + log[len(s.Spec.Home):]
	s.must(os.MkdirAll(filepath.Dir(moved), 0o700))
	s.must(os.Rename(log, moved))
	s.Env = append(s.Env, "CLAUDE_CONFIG_DIR="+home)
	s.Spec.Home, s.Spec.Resume, s.Spec.Endpoint.Token = home, first.ID(), "second"
	s.wantAnswer(s.turn(s.open(), "SAY<<two>>"), "two")
	if last := s.lastRequest(); last.Key != "second" || !last.Said(testmodel.Assistant, "one") {
		s.Errorf("the key is %q and the history %+v", last.Key, last.History)
	}
}

func listsModels(s *stage) {
	models, err := client.Models(s.ctx, manifest.Catalog, s.Env, s.Program)
	if !slices.Contains(models, "sonnet") || len(s.model.Requests()) > 0 {
		s.Errorf("the models are %q, %v, after %d requests", models, err, len(s.model.Requests()))
	}
}
