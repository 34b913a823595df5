package main

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"hmz.local/sdk/plugin"
)

func TestKeyUse(t *testing.T) {
	const mine = `custom_provider: {a: {options: {baseURL: "https://a.test/x/v1/", apiKey: "${MINE}"}}`
	for _, test := range []struct{ config, region, want string }{
		{"", "", "[] held [] unused [MINIMAX_API_KEY]"},
		{`minimax_api: {apiKey: "${MINIMAX_API_KEY}"}`, "", "[] held [MINIMAX_API_KEY MINIMAX_API_KEY] unused []"},
		{`minimax_api: {apiKey: "${MINE}"}`, "cn", "[minimax_api " + chinaURL + " [MINE]] held [] unused [MINIMAX_API_KEY]"},
		{mine + "}", "", "[custom_provider:a https://a.test/x [MINE]] held [] unused [MINIMAX_API_KEY]"},
		{mine + `, b: {api: bedrock-converse-stream, options: {baseURL: "https://b.test", apiKey: "${MINE}"}}}`, "", "[] held [MINE] unused [MINIMAX_API_KEY]"},
		{`custom_provider: {a: {options: {baseURL: "https://a.test", apiKeys: [{key: "${MINE}"}]}}}`, "", "[custom_provider:a https://a.test [MINE]] held [] unused [MINIMAX_API_KEY]"},
		{`custom_provider: {a: {api: openai-completions, options: {baseURL: "https://a.test/v1/chat/completions", apiKey: "${MINE}"}}, b: 1}`, "",
			"[custom_provider:a https://a.test/v1 [MINE]] held [] unused [MINIMAX_API_KEY]"},
	} {
		home := t.TempDir()
		if err := os.WriteFile(filepath.Join(home, "config.yaml"), []byte(test.config), 0o600); err != nil {
			t.Fatal(err)
		}
		use := keyUse(plugin.Survey{Home: home, Env: map[string]string{"MINE": "${MINE}", keyVariable: "${" + keyVariable + "}", "MAVIS_REGION": test.region}})
		var routes []any
		for _, route := range use.Routes {
			routes = append(routes, route.Name, route.URL, route.Keys)
		}
		if got := fmt.Sprint(routes, " held ", use.Held, " unused ", use.Unused); got != test.want {
			t.Errorf("%s:\n got %s\nwant %s", test.config, got, test.want)
		}
	}
}

func TestTheRegionIsThatOfTheLastSignInOrTheTimeZone(t *testing.T) {
	home := t.TempDir()
	t.Setenv("TZ", "Asia/Shanghai")
	if got := usualRegion(home); got != "cn" {
		t.Errorf("in Shanghai, got %q", got)
	}
	if err := os.Mkdir(filepath.Join(home, "preferences"), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(home, "preferences/mcode-region.json"), []byte(`{"version": 1, "regions": {"prod": "en"}}`), 0o600); err != nil {
		t.Fatal(err)
	}
	if got := usualRegion(home); got != "en" {
		t.Errorf("after a global sign-in, got %q", got)
	}
}
