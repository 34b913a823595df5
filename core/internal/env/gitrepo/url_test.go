package gitrepo

import (
	"net/url"
	"strings"
	"testing"
)

var shown = map[string]string{
	"acme/flows":                        "https://github.com/acme/flows",
	"https://me:SECRET@h.invalid/a.git": "https://h.invalid/a.git",
	"https://SECRET@h.invalid/a":        "https://h.invalid/a",
	"https://me:S@CRET@h.invalid/a":     "https://h.invalid/a",
	"ssh://git:SECRET@h.invalid:22/a":   "ssh://git@h.invalid:22/a",
	"git@h.invalid:a/b.git":             "git@h.invalid:a/b.git",
	"file:///srv/my flows":              "file:///srv/my flows",
	"/srv/flows":                        "/srv/flows",

	"": "", "--version": "", "-a/b": "", "../b": "", "ext::true": "", "ext://true/x": "", "ssh://-v/a": "", "git@-v:a": "",
	"https://h.invalid/a?token=SECRET": "", "https://me:SE/CRET@h.invalid/a": "", "https://h.invalid/a\n": "",
}

func TestParse(t *testing.T) {
	for text, want := range shown {
		if u, err := Parse(text); u.String() != want || (err != nil) != (want == "") {
			t.Errorf("%q: got %q, %v; want %q", text, u, err, want)
		}
	}
}

func TestScrub(t *testing.T) {
	u, _ := Parse("https://TOKENTOKEN@h.invalid/a")
	if got := u.scrub("no Password for 'https://TOKENTOKEN@h.invalid': TOKENTOKEN"); got != "no Password for 'https://h.invalid': ****" {
		t.Error(got)
	}
}

func FuzzParse(f *testing.F) {
	for text := range shown {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		u, err := Parse(text)
		if err != nil {
			return
		}
		if again, err := Parse(u.String()); err != nil || again.String() != u.String() || strings.HasPrefix(u.full, "-") {
			t.Errorf("%q is shown as %q, which reads as %q, %v", text, u, again, err)
		}
		if parsed, err := url.Parse(u.String()); err == nil && strings.Contains(text, "://") && text[0] != '/' {
			if _, has := parsed.User.Password(); has {
				t.Errorf("%q keeps its password", u)
			}
		}
	})
}
