package main

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"hmz.local/sdk/plugin"
)

func surveyWith(t *testing.T, config string) plugin.Survey {
	t.Helper()
	home := t.TempDir()
	if err := os.WriteFile(filepath.Join(home, "config.toml"), []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	return plugin.Survey{Home: home, Env: map[string]string{"HOME": home, "OPENAI_API_KEY": "${OPENAI_API_KEY}", "AWS_REGION": "us-east-2"}}
}

func TestWhoPays(t *testing.T) {
	const team = "model_provider = 't'\n[model_providers.t]\nbase_url = 'https://llm.test/v1'\n"
	for _, c := range []struct {
		config string
		direct bool
		want   string // "" is signed out
	}{
		{"", false, "the key in OPENAI_API_KEY"},
		{"", true, ""},
		{"not TOML", true, ""},
		{"openai_base_url = 'https://llm.test'", false, "the key in OPENAI_API_KEY at llm.test"},
		{"cli_auth_credentials_store = 'auto'", true, "codex's sign-in in the keyring"},
		{"cli_auth_credentials_store = 'keyring'", false, "codex's sign-in in the keyring or else the key in OPENAI_API_KEY"},
		{"model_provider = 'ollama'", false, "codex's provider ollama"},
		{team, false, "no key at llm.test"},
		{team + "requires_openai_auth = true", false, ""},
		{team + "auth = {command = 'x'}", false, "the key helper in codex's config.toml at llm.test"},
	} {
		survey := surveyWith(t, c.config)
		survey.Direct = c.direct
		if got := keyUse(survey).Payer; got != (plugin.Payer{Words: c.want, SignedOut: c.want == ""}) {
			t.Errorf("with %q: got %+v, want %q", c.config, got, c.want)
		}
	}
}

func TestBedrocksSettingsOutrankItsVariables(t *testing.T) {
	survey := surveyWith(t, "model_providers.amazon-bedrock.aws = {region = 'eu-west-2', profile = 'team'}")
	survey.Account, survey.Args = true, onBedrock
	use := keyUse(survey)
	if use.Payer.Words != "Amazon Bedrock with the AWS profile team" || !slices.Contains(use.Reach.Hosts, "bedrock-mantle.eu-west-2.api.aws") {
		t.Errorf("got %+v", use)
	}
}
