package account

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/config/settings"
)

func TestAnAccountHushesTheShellAndLocalDoesNot(t *testing.T) {
	freshHome(t)
	shell := []string{"EDITOR=ed", "GOOGLE_API_KEY=g", "GROK_CODE_XAI_API_KEY=x", "TOOL_CLOUD=1", "TOOL_HOME=/shell", "TOOL_KEY=" + key, "TOOL_MODEL=m", "TOOL_URL=u"}
	work(t, Account{Way: "login", Env: map[string]string{"GEMINI_API_KEY": "own"}})
	l := launch(t, "work", shell...)
	vars := settings.Environ(l.Vars)
	if names := slices.Sorted(maps.Keys(vars)); strings.Join(names, " ") != "EDITOR GEMINI_API_KEY TOOL_CONFIG TOOL_HOME" || vars["TOOL_HOME"] != l.Home || l.Upstream != nil {
		t.Errorf("the account starts with %q, in %s, through %v", l.Vars, l.Home, l.Upstream)
	}
	if l := launch(t, "", shell...); !slices.Equal(l.Vars, shell) || l.Home != "" || l.Upstream != nil {
		t.Errorf("the CLI's own sign-in starts as %+v", l)
	}
}

func TestRoutes(t *testing.T) {
	type env = map[string]string
	for name, test := range map[string]struct {
		account Account
		want    string // the gateway's server, or "" for direct
	}{
		"key":             {Account{Env: env{"TOOL_KEY": key}}, tool.Manifest.DefaultURL},
		"server":          {Account{Env: env{"TOOL_TOKEN": key, "TOOL_URL": "http://localhost:2/"}}, "http://localhost:2"},
		"server's alias":  {Account{Env: env{"TOOL_KEY": key, "VENDOR_URL": "http://localhost:3"}}, "http://localhost:3"},
		"alias outranked": {Account{Env: env{"TOOL_KEY": key, "VENDOR_URL": "http://localhost:3", "TOOL_URL": "http://localhost:2"}}, "http://localhost:2"},
		"keyless recipe":  {Account{Recipe: "r", Env: env{"TOOL_URL": "http://localhost:2"}}, "http://localhost:2"},
		"proxied login":   {Account{Env: env{"TOOL_URL": "http://localhost:2"}}, ""},
		"direct":          {Account{Direct: true, Env: env{"TOOL_KEY": key}}, ""},
		"cloud":           {Account{Env: env{"TOOL_CLOUD": "1", "TOOL_KEY": key}}, ""},
	} {
		freshHome(t)
		work(t, test.account)
		l, got := launch(t, "work"), ""
		if l.Upstream != nil {
			got = l.Upstream.URL
		}
		keyed := slices.Contains(slices.Collect(maps.Values(test.account.Env)), key)
		if handed := strings.Contains(strings.Join(l.Vars, " "), key); got != test.want || handed != (keyed && got == "") || slices.Contains(l.Secrets, key) != keyed {
			t.Errorf("%s: the gateway goes to %q, and the CLI gets %q", name, got, l.Vars)
		}
	}
}

func TestTheShellsKeyGoesBehindTheGateway(t *testing.T) {
	freshHome(t)
	l := launch(t, Shell, "TOOL_KEY="+key+"\r", "COPY=Bearer "+key, "TOOL_MODEL=m", "TOOL_CLOUD=1", "XAI_API_KEY=x", "TOOL_CUSTOM_HEADERS=Team: blue")
	if l.Upstream == nil || l.Upstream.Key != key || l.Upstream.Bearer || l.Upstream.Headers["Team"] != "blue" {
		t.Errorf("the gateway gets %+v", l.Upstream)
	}
	if names := slices.Sorted(maps.Keys(settings.Environ(l.Vars))); strings.Join(names, " ") != "TOOL_CONFIG TOOL_HOME TOOL_MODEL" {
		t.Errorf("the CLI gets %q", l.Vars)
	}
}

func TestTheSettingsDefineAndExtendAccounts(t *testing.T) {
	freshHome(t)
	must(t, secret.Set("paid", key))
	save(t, ".hmz/settings.yaml", "accounts:\n  tool:\n    paid: {env: {TOOL_KEY: {secret: paid}}}\n    work: {env: {A: written}}\n")
	work(t, Account{Env: map[string]string{"A": "stored", "B": "stored"}})
	if l := launch(t, "paid"); l.Upstream == nil || l.Upstream.Key != key {
		t.Errorf("the gateway gets %+v", l.Upstream)
	}
	if vars := settings.Environ(launch(t, "work").Vars); vars["A"] != "written" || vars["B"] != "stored" {
		t.Errorf("the CLI gets %v", vars)
	}
}

func TestWhatCannotStartSaysWhy(t *testing.T) {
	freshHome(t)
	work(t, Account{})
	for _, test := range []struct {
		name, want string
		shell      []string
	}{
		{"worq", `did you mean "work"`, []string{"TOOL_KEY=" + key}},
		{"../work", "cannot name an account", nil},
		{Shell, "export TOOL_TOKEN or TOOL_KEY", nil},
		{Shell, "in the clear", []string{"TOOL_KEY=" + key, "TOOL_URL=http://far.invalid"}},
		{Shell, "copy it again", []string{"TOOL_KEY=" + key + " more"}},
	} {
		_, err := Resolve(tool, test.name, loaded(t), test.shell)
		wantError(t, err, test.want)
	}
}

func TestExamineSaysWhatIsMissing(t *testing.T) {
	freshHome(t)
	for want, a := range map[string]Account{
		"TOOL_KEY is not set":    {Way: "key"},
		"folder /gone is gone":   {Home: "/gone"},
		"program cannot be run":  {Program: "/gone"},
		"cannot withhold a tool": {DisallowedTools: []string{"Search"}},
	} {
		wantError(t, work(t, a).Examine(tool, loaded(t), nil).Err, want)
	}
	save(t, ".hmz/settings.yaml", "accounts: {tool: {work: {env: {TOOL_KEY: {passthrough: true}}}}}")
	a := work(t, Account{})
	wantError(t, a.Examine(tool, loaded(t), nil).Err, "accounts.tool.work.env.TOOL_KEY")
	must(t, a.Examine(tool, loaded(t), []string{"TOOL_KEY=" + key}).Err)
}

func TestURLRules(t *testing.T) {
	for _, address := range []string{"https://a.invalid/v1", "http://LOCALHOST:1", "http://127.0.0.2", "http://[::1]:1"} {
		must(t, CheckURL(address, true))
	}
	must(t, CheckURL("http://far.invalid", false))
	for address, want := range map[string]string{
		"a.invalid": "https://", "ftp://a.invalid": "https://", "https://": "name a host", "https://a.invalid/#": "fragment",
		"https://me:" + key + "@a.invalid": "password", "https://a.invalid?key=" + key: "query", "http://localhost.invalid": "in the clear",
	} {
		wantError(t, CheckURL(address, true), want)
	}
}
