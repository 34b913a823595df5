package filesync

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestCopyFollowsAppendsAndRewrites(t *testing.T) {
	from, to := filepath.Join(t.TempDir(), "log"), filepath.Join(t.TempDir(), "deep", "log")
	content := ""
	rapid.Check(t, func(t *rapid.T) {
		if rapid.IntRange(0, 9).Draw(t, "rewrite") == 9 {
			content = ""
		}
		content += rapid.StringN(0, 20, -1).Draw(t, "more")
		if err := errors.Join(os.WriteFile(from, []byte(content), 0o644), plain.Update(from, to)); err != nil {
			t.Fatal(err)
		}
		if got, _ := os.ReadFile(to); string(got) != content {
			t.Fatalf("got %q, want %q", got, content)
		}
	})
}

var plain = Keeper{Rewrite: verbatim}

func TestMoveTakesFilesAndFollowsNoLink(t *testing.T) {
	from, to, outside := t.TempDir(), t.TempDir(), filepath.Join(t.TempDir(), "key")
	err := errors.Join(
		os.WriteFile(outside, []byte("secret"), 0o600), os.Symlink(outside, filepath.Join(from, "link")),
		os.Mkdir(filepath.Join(from, "sub"), 0o755), os.WriteFile(filepath.Join(from, "sub", "log"), []byte("turn"), 0o644),
		plain.Move(from, to), plain.Move(filepath.Join(from, "link"), filepath.Join(to, "link")),
	)
	if err != nil {
		t.Fatal(err)
	}
	if got, _ := os.ReadFile(filepath.Join(to, "sub", "log")); string(got) != "turn" {
		t.Errorf("the copy holds %q", got)
	}
	for path, want := range map[string]bool{outside: true, filepath.Join(from, "sub"): false, filepath.Join(to, "link"): false} {
		if _, err := os.Lstat(path); (err == nil) != want {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func TestRestoreKeepsANewerOrLongerFile(t *testing.T) {
	now := time.Now()
	for _, test := range []struct {
		there string
		age   time.Duration // against the copy
		want  string
	}{
		{"", 0, "kept"}, {"old", -time.Hour, "kept"}, {"new", time.Hour, "new"}, {"****", 0, "****"}, {"kept, and more", -time.Hour, "kept, and more"},
	} {
		from, to := filepath.Join(t.TempDir(), "log"), filepath.Join(t.TempDir(), "log")
		err := errors.Join(os.WriteFile(from, []byte("kept"), 0o600), os.Chtimes(from, now, now))
		if test.there != "" {
			err = errors.Join(err, os.WriteFile(to, []byte(test.there), 0o600), os.Chtimes(to, now, now.Add(test.age)))
		}
		if err := errors.Join(err, plain.Rewrite.Restore(from, to)); err != nil {
			t.Fatal(err)
		}
		if got, _ := os.ReadFile(to); string(got) != test.want {
			t.Errorf("over %q: got %q, want %q", test.there, got, test.want)
		}
	}
}
