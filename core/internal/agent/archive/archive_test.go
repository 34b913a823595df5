package archive

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/record/event"
	"hmz.local/sdk/plugin"
)

type failOnReport struct{ *testing.T }

func (t failOnReport) Emit(events ...event.Event) { t.Errorf("got %+v", events) }
func (t failOnReport) Abort(err error)            { t.Error(err) }

func TestASecretIsMaskedInTheEpicAndRestoredInTheHome(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("HUMANIZE_HOME", t.TempDir())
	t.Setenv("HUMANIZE_SESSIONS", "")
	const key = "made-up-key-for-a-test"
	manifest := plugin.Manifest{Name: "cli", Sessions: []string{plugin.SessionPlaceholder + ".log"}}
	c := Conversation{CLI: "cli", ID: "conversation", Home: t.TempDir()}
	for _, name := range []string{"conversation.log", "the-users-own.log"} {
		if err := os.WriteFile(filepath.Join(c.Home, name), []byte("read "+key+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}

	firstEpic := t.TempDir()
	first := New(failOnReport{t}, firstEpic, nil, secret.NewSealer(secret.Masker{}.With(key)))
	where, _ := first.Track(manifest, c)
	if !first.LeftInHome(manifest, c) || !first.Collect() || first.LeftInHome(manifest, c) {
		t.Error("Collect must move the conversation out of the home")
	}
	if kept, err := os.ReadFile(filepath.Join(firstEpic, where, "conversation.log")); err != nil || bytes.Contains(kept, []byte(key)) {
		t.Errorf("the epic has %q: %v", kept, err)
	}
	if _, err := os.Stat(filepath.Join(c.Home, "the-users-own.log")); err != nil {
		t.Errorf("another conversation was touched: %v", err)
	}

	otherHome := t.TempDir()
	second := New(failOnReport{t}, t.TempDir(), []string{firstEpic}, secret.NewSealer(secret.Masker{}.With()))
	err := second.Restore(manifest, c, otherHome)
	if restored, _ := os.ReadFile(filepath.Join(otherHome, "conversation.log")); err != nil || string(restored) != "read "+key+"\n" {
		t.Errorf("the home has %q: %v", restored, err)
	}
}
