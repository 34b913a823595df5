package account

import (
	"errors"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"hmz.local/core/internal/fsutil/filelock"

	"hmz.local/core/internal/agent/quota"
	"hmz.local/core/internal/config/secret"
)

const workFile = ".hmz/providers/tool/work/provider.json"

func TestAFileFromElsewhereIsReadAndTightened(t *testing.T) {
	freshHome(t)
	save(t, workFile, "\ufeff{\r\n\"cli\": \"other\", \"name\": \"other\", \"fallback\": \"old\", \"env\": {\"A\": \"b\"}}\r\n")
	must(t, os.Chmod(workFile, 0o644))
	must(t, Update("tool", "work", func(*Account) error { return nil }))
	text, _ := os.ReadFile(workFile)
	info, err := os.Stat(workFile)
	must(t, err)
	const want = `{"cli":"tool","name":"work","way":"env","env":{"A":"b"},"args":[],"made":""}`
	if got := strings.Join(strings.Fields(string(text)), ""); got != want || info.Mode() != 0o600 {
		t.Errorf("the file has the mode %v and holds %s", info.Mode(), got)
	}
}

func TestADamagedFileIsNamedKeptAndRemovable(t *testing.T) {
	for text, want := range map[string]string{
		"{\n\"env\": {\"K\": " + key + "}}": "provider.json:2: this is not JSON",
		`{"env": "` + key + `"}`:            "env has the wrong type",
		"":                                  "provider.json:1",
		strings.Repeat(" ", sizeLimit+1):    "over the limit",
	} {
		freshHome(t)
		save(t, workFile, text)
		_, err := Resolve(tool, "work", loaded(t), nil)
		wantError(t, err, want)
		wantError(t, Update("tool", "work", func(*Account) error { return nil }), want)
		wantError(t, Add(Account{CLI: "tool", Name: "work"}, false), "exists")
		if kept, _ := os.ReadFile(workFile); string(kept) != text {
			t.Errorf("%.30q was overwritten", text)
		}
		_, err = Remove("tool", "work")
		must(t, err)
		if _, err := Find("tool", "work", loaded(t)); !errors.Is(err, ErrUnknown) {
			t.Errorf("after its removal: %v", err)
		}
	}
}

func TestAStuckLockIsNamed(t *testing.T) {
	freshHome(t)
	work(t, Account{})
	stuck, err := filelock.Hold(t.Context(), ".hmz/providers/.lock")
	must(t, err)
	defer stuck.Close()
	synctest.Test(t, func(t *testing.T) {
		wantError(t, Update("tool", "work", func(*Account) error { return nil }), "cannot lock")
	})
}

func TestOnlyNewCredentialsEndARest(t *testing.T) {
	freshHome(t)
	save(t, ".hmz/settings.yaml", "accounts: {tool: {work: {env: {A: {secret: used}}}}}")
	update := func(change func(*Account)) func() {
		return func() { must(t, Update("tool", "work", func(a *Account) error { change(a); return nil })) }
	}
	must(t, secret.Set("used", "first"))
	payer := func() quota.Payer {
		a, err := Find("tool", "work", loaded(t))
		must(t, err)
		return quota.Payer{CLI: "tool", Account: "work", Key: a.Examine(tool, loaded(t), nil).Launch.KeyID()}
	}
	for name, test := range map[string]struct {
		do    func()
		wakes bool
	}{
		"a key":          {update(func(a *Account) { a.Set("TOOL_KEY", key) }), true},
		"a home":         {update(func(a *Account) { a.Home = "/other" }), true},
		"models":         {update(func(a *Account) { a.Models = []string{"m"} }), false},
		"remaking":       {func() { work(t, Account{}) }, true},
		"its secret":     {func() { must(t, secret.Set("used", "second")) }, true},
		"another secret": {func() { must(t, secret.Set("unused", "third")) }, false},
		"a login":        {func() { must(t, Launch{Name: "work"}.Login(t.Context(), tool, tool.Manifest.Ways[0], nil, nil, nil)) }, true},
	} {
		work(t, Account{})
		payer().Rest(quota.Rest{Until: time.Now().Add(time.Hour), All: true})
		test.do()
		if rests := payer().Rests(time.Now()); (len(rests) == 0) != test.wakes {
			t.Errorf("after %s it has the rests %v", name, rests)
		}
	}
}
