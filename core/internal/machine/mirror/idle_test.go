package mirror

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAnIdleMirrorTellsWhatItsTargetLacks(t *testing.T) {
	r := newRig(t)
	t.Setenv("HOME", r.home)
	t.Setenv("HUMANIZE_SHADOWS", "")
	r.write(r.there, "src/a", "theirs")
	r.write(r.there, "big", large("big"))
	r.write(r.there, ".git/HEAD", "")
	r.must(os.Symlink("src/a", filepath.Join(r.there, "link")))
	r.open()
	idle, err := IdleAt(r.Dir())
	r.must(err)
	expect := func(want string) {
		t.Helper()
		if got, err := idle.Unsent(); err != nil || (got == "") != (want == "") || !strings.Contains(got, want) {
			t.Fatalf("got %q (%v), want %q", got, err, want)
		}
	}
	if _, err := idle.Hold(); !errors.Is(err, ErrOpen) {
		t.Fatalf("holding an open mirror: %v", err)
	}
	r.write(r.here, "sent", "ours")
	r.sync()
	r.Close(false)
	expect("")

	r.write(r.here, "src/a", "edited")
	expect(`"src/a" may not have reached`)
	r.write(r.there, "src/a", "edited there too")
	r.open().Close(false)
	expect("conflict copy")

	release, err := idle.Hold()
	r.must(err)
	defer release()
	if _, err := Open(t.Context(), r.config); err == nil {
		t.Fatal("a held mirror was opened")
	}
}
