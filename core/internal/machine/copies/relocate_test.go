package copies

import (
	"slices"
	"strings"
	"testing"
)

func TestRelocatorReplacesWholePathsOnly(t *testing.T) {
	r := newRelocator(nil, "/app/.hmz/copy", "/app")
	for text, want := range map[string]string{
		"#!/app/.venv/bin/python\n":     "#!/app/.hmz/copy/.venv/bin/python\n",
		`A="/app" B=/app:/app/bin`:      `A="/app/.hmz/copy" B=/app/.hmz/copy:/app/.hmz/copy/bin`,
		`{"url": "file:///app"}`:        `{"url": "file:///app/.hmz/copy"}`,
		"/app/.hmz/copy/src":            "/app/.hmz/copy/src",
		"/apple /app.js /app-old":       "/apple /app.js /app-old",
		"/srv/app ./app ~/app ${X}/app": "/srv/app ./app ~/app ${X}/app",
		"https://app/ http://h:1/app":   "https://app/ http://h:1/app",
	} {
		if got := r.text(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}

func FuzzRelocator(f *testing.F) {
	f.Add("#!/app/bin/x /app:/apple file:///app")
	there, back := newRelocator(nil, "/copy", "/app"), newRelocator(nil, "/app", "/copy")
	f.Fuzz(func(t *testing.T, text string) {
		moved := there.text(text)
		if again := there.text(moved); again != moved {
			t.Errorf("%q became %q, and then %q", text, moved, again)
		}
		if restored := back.text(moved); restored != text && !strings.Contains(text, "/copy") {
			t.Errorf("%q came back as %q", text, restored)
		}
	})
}

func TestRelocateMovesThePathsOfTools(t *testing.T) {
	r := &Record{Root: "/copy", Original: "/app", Side: "/side"}
	got := r.Relocate([]string{"PATH=/app/.venv/bin:/apple:.", "VIRTUAL_ENV=/app/.venv", "CLAUDE_CONFIG_DIR=/app/.claude", "PYTHONPATH=/app/src"})
	want := []string{"PATH=/copy/.venv/bin:/apple:.", "VIRTUAL_ENV=/copy/.venv", "CLAUDE_CONFIG_DIR=/app/.claude", "PYTHONPATH=/copy/src", "PYTHONPATH=/side/python:/copy/src"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
