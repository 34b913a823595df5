package account

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"hmz.local/core/internal/agent/adapter"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/layout"
	"hmz.local/sdk/plugin"
)

const writtenValue = "made-up-0123456789abcdef"

var writtenSamples = []struct{ file, text, want string }{
	{"a.yaml", "p:\n  api: x\n  options: {baseURL: 'https://a.test/v1', apiKey: KEY}", "[p options apiKey] map[api:x baseURL:https://a.test/v1]"},
	{"a.jsonc", "{\n\t// mine\n\t\"p\": {\"apiKey\": \"KEY\",},\n}", "[p apiKey] map[]"},
	{"a.json", `{"servers": [{"headers": {"Authorization": "Bearer KEY"}}]}`, "[servers 0 headers Authorization] map[]"},
	{"a.toml", "[providers.\"mine\"]\ntype = 'kimi' # so\napi_key = \"KEY\"\n[other]\nname = 'b'", "[providers mine api_key] map[type:kimi]"},
	{".env", "export SOME_TOKEN=KEY\n", "[SOME_TOKEN] map[]"},
	{"a.json", `{"apiKey": "lm-studio", "b": {"apiKey": "${A_VERY_LONG_NAME}"}, "c": {"apiKey": "MY_OTHER_SERVER_TOKEN"}, "model": "KEY"}`, ""},
	{"a.toml", "[p.oauth]\nkey = 'oauth/kimi-code-env-0123456789abcdef'\nmodel = 'xai-grok-4-1-fast-non-reasoning'\nhint = 'the password: never'", ""},
	{"a.jsonc", `{"a": "http://b", /* "token": "KEY" */}`, "[line 1] map[]"},
	{"a.json", "{\n\"apiKey\": \"KEY\"", "[line 2] map[]"},
	{"a.toml", "[mcp.a]\nenv = { PGPASSWORD = 'hunter' }", "[mcp a env] map[]"},
	{"mcp.json", `{"args": ["--api-key", "KEY"]}`, "[args] map[]"},
	{"mcp.json", `{"url": "https://a.test/mcp?apiKey=KEY&b=c"}`, "[url] map[]"},
	{"mcp.json", `{"env": {"DB_PASSWORD": "p$w {1}!"}}`, "[env DB_PASSWORD] map[]"},
	{".env", "DATABASE=postgres://postgres:postgres@localhost/postgres", "[DATABASE] map[]"},
	{"mcp.json", `{"args": ["--from", "git+https://a.test/b@3f786850e387550fdab836ed7e6dc881de23001b"]}`, ""},
	{"mcp.json", `{"url": "https://a.test/3f786850e387550fdab836ed7e6dc881de23001b/sse"}`, "[url] map[]"},
	{"mcp.json", `{"args": ["--auth", "oauth2"], "env": {"jira_project_key": "WEB2"}}`, ""},
	{"mcp.json", `{"env": {"a_api_key": "abc123"}}`, "[env a_api_key] map[]"},
	{"auth.json", `{"a": {"type": "oauth", "refresh": "KEY"}}`, "[a refresh] map[type:oauth]"},
}

func readSample(file, text string) settingsFile {
	return readSettings(layout.OwnFile{Path: file, Entry: file, Text: strings.Replace(text, "KEY", writtenValue, 1)})
}

func TestWrittenKeysAreFoundAndLeftOut(t *testing.T) {
	for _, sample := range writtenSamples {
		var got strings.Builder
		file := readSample(sample.file, sample.text)
		for _, key := range file.keys {
			fmt.Fprint(&got, key.Setting, key.Beside)
		}
		if got.String() != sample.want {
			t.Errorf("%s:\n got %s\nwant %s", sample.text, got.String(), sample.want)
		}
		copied := conceal(file.Text, file.keys, nil)
		if !file.canLose(file.keys) || strings.Count(copied, leftOut) != len(file.keys) {
			t.Errorf("%s has become %s", sample.text, copied)
		}
	}
}

func TestAKeyThatIsHandedOverForAPlaceWithoutARouteStays(t *testing.T) {
	file := readSample("a.toml", "[a]\napi_key = 'KEY'\nurl = 'https://a.test/v1'\n[b]\napi_key = '"+writtenValue+"'\n")
	for handed, want := range map[bool]int{true: 0, false: 1} {
		w := writtenKeys{files: []settingsFile{file}, handed: map[string]bool{"a.toml": handed}}
		routes := plugin.Survey{Written: w.places()}.RouteWritten("url", func(key plugin.WrittenKey) bool { return key.Is("*.api_key") })
		if got := w.routedBy(routes[0], routes); len(got) != want {
			t.Errorf("handed over %v: %d keys are routed, want %d", handed, len(got), want)
		}
	}
}

func TestASecretIsLeftOutOrRefusesTheLaunch(t *testing.T) {
	if !fence.Probe().Namespaces {
		t.Skip("no copy can be shown here")
	}
	const token = `{"token": "` + writtenValue + `"}`
	listing := adapter.Listing{Name: "some", Manifest: plugin.Manifest{
		Home: plugin.Home{Default: "~/.some"}, Config: []string{"home/mcp.json"}, Credentials: []string{"home/auth.json"},
	}}
	for name, c := range map[string]struct {
		file, text, granted string
		direct, linked      bool
		want                string
	}{
		"a tool's":              {file: "mcp.json", text: token, want: "left out"},
		"the home is granted":   {file: "mcp.json", text: token, granted: "~", want: "left out"},
		"a tool's, direct":      {file: "mcp.json", text: token, direct: true, want: "left out"},
		"the file is granted":   {file: "mcp.json", text: token, granted: "~/.some/mcp.json", want: "shown"},
		"spelt with an escape":  {file: "mcp.json", text: strings.Replace(token, "m", `\u006d`, 1), want: "refused"},
		"a sign-in":             {file: "auth.json", text: token, want: "refused"},
		"a sign-in, direct":     {file: "auth.json", text: token, direct: true, want: "shown"},
		"a sign-in of one word": {file: "auth.json", text: writtenValue, want: "refused"},
		"a database":            {file: "auth.json", text: "\x00" + token, want: "refused"},
		"a backup":              {file: "auth.json.bak", text: token, want: "left out"},
		"a planted link":        {file: "auth.json.bak", text: token, linked: true, want: "refused"},
	} {
		home := t.TempDir()
		t.Setenv("HOME", home)
		file := filepath.Join(home, ".some", c.file)
		err := os.Mkdir(filepath.Dir(file), 0o700)
		if c.linked && err == nil {
			err = os.Symlink(filepath.Join(home, "hidden"), file)
		}
		if err := errors.Join(err, os.WriteFile(file, []byte(c.text), 0o600)); err != nil {
			t.Fatal(err)
		}
		l, err := Launch{direct: c.direct}.KeepKeys(t.Context(), listing, Conditions{Fenced: true, Workdir: t.TempDir(), Granted: []string{c.granted}})
		rewrite := l.Rewrite()
		got := "shown"
		if l.Exposure != nil {
			got = "refused"
		} else if strings.Contains(rewrite.Files()[file], leftOut) {
			got = "left out"
		}
		if err != nil || got != c.want || strings.Contains(fmt.Sprint(l.Exposure, l.Notes), writtenValue) {
			t.Errorf("%s: %s, want %s: %v %v %q", name, got, c.want, err, l.Exposure, l.Notes)
		}
	}
}

func TestAnAccountIsNotAdvisedWhereOneIsInUse(t *testing.T) {
	file := settingsFile{OwnFile: layout.OwnFile{Path: "/user/.some/auth.json", SignIn: true}}
	said := wording{cli: "some", account: "work", home: "/accounts/work", file: file}.refusal(nil, true, "why").Error()
	if !strings.Contains(said, "sign some out") || strings.Contains(said, "account add") {
		t.Error(said)
	}
}

func FuzzReadSettings(f *testing.F) {
	for _, sample := range writtenSamples {
		f.Add(sample.file, sample.text)
	}
	f.Fuzz(func(t *testing.T, name, text string) {
		file := readSample(name, text)
		file.canLose(file.keys)
		for _, key := range file.keys {
			if key.value == "" || len(key.Setting) == 0 {
				t.Errorf("found %+v", key)
			}
		}
	})
}
