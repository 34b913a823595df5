package skill

import (
	"fmt"
	"strings"
	"testing"

	"hmz.local/core/internal/env/gitrepo/gittest"
)

var descriptions = map[string]string{
	"---\nname: a\ndescription: Plain.\n---\nbody": "Plain.",
	"---\ndescription: >\n  Two\n  lines.\n---\n":  "Two lines.",
	"---\ndescription: Use when: ever\n---\n":      "Use when: ever",
	"---\n---\ndescription: body":                  "",
	"description: body":                            "",
}

func TestDescribe(t *testing.T) {
	for text, want := range descriptions {
		if got := describe(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func FuzzDescribe(f *testing.F) {
	for text := range descriptions {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if got := describe(text); strings.ContainsAny(got, "\r\n") || len([]rune(got)) > 1024 {
			t.Errorf("%q is not one short line", got)
		}
	})
}

func FuzzParseRef(f *testing.F) {
	for _, text := range []string{"a", "../a", "https://me:pw@h.invalid/a#b", "git+file:///a#../b", "git@h.invalid:a"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if r, err := parseRef(text); err == nil && (strings.Contains(r.name, "/") || strings.HasPrefix(r.name, ".")) {
			t.Errorf("%q names the folder %q", text, r.name)
		}
	})
}

func says(word string) string { return "\ufeff---\r\ndescription: " + word + "\r\n---\r\n" }

func get(t *testing.T, shelf *Shelf, refs ...string) string {
	skills, err := shelf.Get(t.Context(), refs)
	if err != nil {
		return err.Error()
	}
	var words []string
	for _, s := range skills {
		words = append(words, s.Name+"="+s.Description)
	}
	return fmt.Sprint(words)
}

func TestShelf(t *testing.T) {
	gittest.Isolate(t)
	own, far, rival, bare := gittest.New(t), gittest.New(t), gittest.New(t), gittest.New(t)
	own.Commit(map[string]string{
		"skills/a/SKILL.md": says("own"), "skills/out": "-> " + far.Dir + "/skills/b",
		"skills/leak/SKILL.md": "", "skills/leak/notes": "-> ../a/SKILL.md", "skills/big/SKILL.md": strings.Repeat(" ", maxSize+1),
	})
	far.Commit(map[string]string{"skills/a/SKILL.md": says("far"), "skills/b/SKILL.md": says("far"), "skills/notes/x": ""})
	rival.Commit(map[string]string{"skills/b/SKILL.md": says("rival")})
	bare.Commit(map[string]string{"README": ""})
	for refs, want := range map[string]string{
		"a a":                         "[a=own]",
		far.URL() + " a":              "[a=own b=far]",
		"git+" + far.URL() + "#b":     "[b=far]",
		far.URL() + "#c":              "no skills/c/SKILL.md",
		far.URL() + " " + rival.URL(): "also comes from",
		bare.URL():                    "holds no skills/",
		"../a":                        "cannot name a skill",
		far.URL() + "#../a":           "names no skill",
		"out":                         "leads out",
		"leak":                        "leads out",
		"big":                         "limit of 16 MiB",
	} {
		if got := get(t, &Shelf{Dir: own.Dir}, strings.Fields(refs)...); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", refs, got, want)
		}
	}
	if got := get(t, &Shelf{}, "a"); !strings.Contains(got, "single file") {
		t.Error(got)
	}
	running := &Shelf{}
	get(t, running, rival.URL())
	rival.Commit(map[string]string{"skills/b/SKILL.md": says("newer")})
	if got := get(t, &Shelf{}, rival.URL()) + get(t, running, rival.URL()); got != "[b=newer][b=rival]" {
		t.Errorf("a new run and a live one got %s", got)
	}
}
