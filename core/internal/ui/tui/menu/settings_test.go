package menu_test

import (
	"path/filepath"
	"testing"
	"time"

	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/ui/tui/menu"
)

func (u *user) addKey(name string) *user {
	u.t.Helper()
	u.choose("Add an account", "fake", "key").keys(name, "down").paste(madeUp + "\n").misses(madeUp)
	return u.keys("ctrl+s").misses(madeUp)
}

func TestGeneralWaitsForSave(t *testing.T) {
	w := newFixture(t)
	const before = "details: false # mine\nother: 1\n"
	w.settings(before)
	u := open(t, menu.Settings(w.workspace, "general")).keys("enter", "down", "say sk-ant-0123456789abcdefghijklmn", "ctrl+s").sees("holds a key")
	if u.keys("cat >> log", "enter"); w.read("settings.yaml") != before {
		t.Fatal("it was written before Save")
	}
	u.choose("Save").sees("Saved.").choose("General").sees("Details on", "cat >> log")
	w.holds("settings.yaml", "details: true # mine\nother: 1\nnotify: cat >> log\n")
	open(t, menu.Settings(w.workspace, "acounts")).sees("no page", "accounts")
}

func TestEditingAFieldKeepsItsLinesAndTabs(t *testing.T) {
	w := newFixture(t)
	w.settings(`notify: "one\n\ttwo"`)
	open(t, menu.Settings(w.workspace, "general")).choose("Notify").keys("!", "ctrl+j", "ctrl+s").sees("Saved.")
	if user, err := settings.Load(); err != nil || user.Notify != "one\n\ttwo!" {
		t.Fatal(err, w.read("settings.yaml"))
	}
}

func TestAKeyIsAddedTestedAndRemoved(t *testing.T) {
	w := newFixture(t)
	u := open(t, menu.Settings(w.workspace, "accounts")).addKey("paid").sees("Added fake@paid", "fake@paid key ready")
	w.holds("providers/fake/paid/provider.json", madeUp)
	u.addKey("paid").sees("error:", "fake@paid").keys("esc").choose("Yes").keys("esc", "esc")
	u.choose("fake@paid").misses("Sign in").choose("Test").sees("ok fake@paid gateway").choose("Remove", "No")
	w.holds("providers/fake/paid/provider.json", madeUp)
	u.choose("Remove", "Yes").sees("Removed fake@paid").misses("ready")
	w.lacks("providers/fake/paid/provider.json", madeUp)
	w.holds("../argv", "account add fake@paid")
	w.lacks("../argv", madeUp)
}

func TestARecipeAndFreeVariables(t *testing.T) {
	w := newFixture(t)
	u := open(t, menu.Settings(w.workspace, "accounts")).choose("Add an account", "fake", "nearby").keys("ctrl+s").sees("needs an answer")
	u.at("The server's URL").keys("http://me:pw@localhost").sees("error:").keys("ctrl+u", w.server, "down", "wrong-key", "down", "one,two", "ctrl+s")
	w.holds("providers/fake/nearby/provider.json", w.server, "wrong-key", `"two"`)
	u.choose("fake@nearby", "Test").sees("error:", "401").keys("esc")

	u.choose("Add an account", "fake", "env").keys("free", "down", "FAKE_ODD", "enter", `a"b\n #$c`).misses("#$c").keys("ctrl+s").sees("Added fake@free")
	w.holds("providers/fake/free/provider.json", `"a\"b\\n #$c"`)
	w.lacks("../argv", "wrong-key", "#$c")
}

func TestASignInGetsTheTerminal(t *testing.T) {
	w := newFixture(t)
	u := open(t, menu.Settings(w.workspace, "accounts")).choose("Add an account", "fake", "login").keys("work", "ctrl+s").sees("Added fake@work")
	u.choose("fake@work", "Sign in").sees("Signed fake@work in")
	w.holds("providers/fake/work/home/signed", "in\nin\n")
	w.write(filepath.Join(w.home, "refuse"), "")
	u.choose("fake@work", "Sign in").sees("the vendor said no")

	old := t.TempDir()
	u.choose("Add an account", "fake", "login").keys("old", "down", old, "ctrl+s").sees("Added fake@old")
	w.holds("providers/fake/old/provider.json", old)
}

func TestFallbacks(t *testing.T) {
	w := newFixture(t)
	w.settings("accounts:\n  fake:\n    spare: {env: {A: b}}\n")
	u := open(t, menu.Settings(w.workspace, "fallback")).choose("Add a fallback").keys("ctrl+s").sees("needs the agent")
	u.choose("When", "CLI", "fake", "Done", "Then 1", "CLI", "fake", "Account", "spare", "Done", "Policy", "linear")
	u.at("Retries").keys("-1").sees("whole number").keys("ctrl+u", "2", "enter").at("Timeout").keys("10m", "ctrl+s").sees("fake → fake@spare")
	user, err := settings.Load()
	if err != nil || len(user.Fallbacks) != 1 {
		t.Fatal(err, w.read("settings.yaml"))
	}
	if f := user.Fallbacks[0]; len(f.To) != 1 || f.To[0].Account != "spare" || f.Tries != 2 || f.Policy != "linear" || f.Timeout != 10*time.Minute {
		t.Fatalf("saved %+v", f)
	}
	u.choose("fake", "Yes").sees("Removed")
	w.lacks("settings.yaml", "fallbacks")
}

func TestRuntimes(t *testing.T) {
	w := newFixture(t)
	u := open(t, menu.Settings(w.workspace, "runtimes")).choose("Add a runtime", "ssh").keys("lab", "down", "lab.invalid", "enter")
	u.at("port").keys("many", "ctrl+s").sees("error:", "port").keys("2222", "ctrl+s").sees("ssh@lab lab.invalid:2222")
	w.holds("settings.yaml", "host: lab.invalid")
	u.choose("ssh@lab", "Yes").sees("Removed ssh@lab")
	w.lacks("settings.yaml", "lab")
}
