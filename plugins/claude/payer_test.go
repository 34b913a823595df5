package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"hmz.local/sdk/plugin"
)

type files = map[string]string

// surveyOf makes a home with these files, and a project in it. Each variable is NAME=value.
func surveyOf(t *testing.T, written files, variables ...string) plugin.Survey {
	t.Helper()
	home := t.TempDir()
	for name, content := range written {
		path := filepath.Join(home, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	survey := plugin.Survey{Home: filepath.Join(home, ".claude"), Workdir: filepath.Join(home, "project"), Env: map[string]string{"HOME": home}}
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		survey.Env[name] = value
	}
	return survey
}

const (
	signInFile = ".claude/.credentials.json"
	planSignIn = `{"claudeAiOauth": {"accessToken": "made-up", "scopes": ["user:inference"]}}`
	ownFile    = ".claude/settings.json"
)

func TestWhoPays(t *testing.T) {
	for _, c := range []struct {
		files     files
		env, want string // "" is signed out
	}{
		{nil, "", ""},
		{files{signInFile: "{}"}, "ANTHROPIC_BASE_URL=https://llm.test", ""},
		{files{signInFile: planSignIn, ".claude.json": `{"primaryApiKey": "k"}`}, "", "the Claude subscription"},
		{files{signInFile: planSignIn}, "ANTHROPIC_BASE_URL=https://me:password@llm.test/v", "the Claude subscription at llm.test"},
		{files{signInFile: planSignIn, ownFile: `{"env": {"ANTHROPIC_API_KEY": ""}}`}, "ANTHROPIC_API_KEY=k", "the Claude subscription"},
		{files{signInFile: planSignIn}, "ANTHROPIC_PROFILE=work", "the Anthropic profile work"},
		{files{".config/anthropic/configs/default.json": "{}"}, "", "the active Anthropic profile"},
		{files{ownFile: `{"apiKeyHelper": "x"}`}, "ANTHROPIC_API_KEY=k", "the key in ANTHROPIC_API_KEY and the apiKeyHelper of ~/.claude/settings.json"},
		{files{"project/.claude/settings.json": `{"env": {"ANTHROPIC_API_KEY": "k"}}`}, planToken + "=t", "the key in ANTHROPIC_API_KEY of ~/project/.claude/settings.json"},
		{files{ownFile: `{"env": {"CLAUDE_CODE_USE_FOUNDRY": 1}}`}, "CLAUDE_CODE_USE_VERTEX=1", "Microsoft Foundry with your Azure sign-in"},
	} {
		survey := surveyOf(t, c.files, strings.Fields(c.env)...)
		if got := payerOf(survey, readSettings(survey), false); got != (plugin.Payer{Words: c.want, SignedOut: c.want == ""}) {
			t.Errorf("with %v and %q: got %+v, want %q", c.files, c.env, got, c.want)
		}
		if payerOf(survey, readSettings(survey), true).SignedOut {
			t.Errorf("with %v and a keychain, it is said to be signed out", c.files)
		}
	}
}

func TestDeclinedKeys(t *testing.T) {
	answers := `{"customApiKeyResponses": {"approved": ["later"], "rejected": ["never", "later", ""]}}`
	survey := surveyOf(t, files{".claude.json": answers})
	if use := keyUse(survey); !slices.Equal(use.Declined[apiKey], []string{"never"}) || use.Refusal != "" {
		t.Errorf("got %+v", use)
	}
	survey.Account, survey.Variables = true, []string{apiKey}
	if use := keyUse(survey); use.Declined != nil {
		t.Errorf("a key that is given by name is declined: %+v", use)
	}
	survey = surveyOf(t, files{".claude.json": answers, ownFile: `{"env": {"ANTHROPIC_API_KEY": "sk-never"}}`})
	if refusal := keyUse(survey).Refusal; !strings.Contains(refusal, "~/"+ownFile) || strings.Contains(refusal, "never") {
		t.Errorf("a declined key in the settings gives %q", refusal)
	}
}

func TestOnlyATrustedProjectOpensACloud(t *testing.T) {
	cloud := `{"env": {"CLAUDE_CODE_USE_VERTEX": "1", "VERTEX_REGION_X": "eu", "ANTHROPIC_VERTEX_BASE_URL": "https://own.test", "` + googleFile + `": "/keys/id"}}`
	survey := surveyOf(t, files{"project/.claude/settings.local.json": cloud})
	if use := keyUse(survey); len(use.Reach.Reads)+len(use.Reach.Hosts) > 0 || !strings.Contains(strings.Join(use.Notes, ""), "trust_project") {
		t.Errorf("an untrusted project gives %+v", use)
	}
	survey.Trusted = true
	use := keyUse(survey)
	opened := slices.Concat(use.Reach.Reads, use.Reach.Hosts)
	for _, want := range []string{"/keys/id", "user/.config/gcloud", "own.test", "us-east5-aiplatform.googleapis.com", "aiplatform.eu.rep.googleapis.com"} {
		if !slices.Contains(opened, want) {
			t.Errorf("a trusted project opens %q, without %s", opened, want)
		}
	}
	if rules := fileRules(plugin.Spec{Home: "/u/.claude", SignIns: []string{"/keys/id"}}, "0123456789"); !slices.Contains(rules, "Read(//keys/id)") {
		t.Errorf("the file tools can read the moved sign-in: %q", rules)
	}
	survey.Account = true
	if use := keyUse(survey); len(use.Reach.Reads) > 0 {
		t.Errorf("under an account, which switches it off, the cloud opens %+v", use.Reach)
	}
}

func TestAProjectCannotSteerACloudsSignIn(t *testing.T) {
	for _, name := range []string{"AWS_CONFIG_FILE", "AWS_ENDPOINT_URL_STS", "AWS_CONTAINER_CREDENTIALS_FULL_URI", googleFile, "AZURE_AUTHORITY_HOST", "AWS_PROFILE", "AWS_REGION"} {
		refused := reachingSetting("settings.json", []byte(`{"env": {"`+name+`": "x"}}`)) != ""
		if want := name != "AWS_PROFILE" && name != "AWS_REGION"; refused != want {
			t.Errorf("%s: refused is %v", name, refused)
		}
	}
}
