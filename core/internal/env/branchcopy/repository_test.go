package branchcopy

import (
	"regexp"
	"strings"
	"testing"
)

func FuzzNameFor(f *testing.F) {
	for _, task := range []string{"", "Fix the login", "# a..b @{ x.lock\n", "修复", "\xff-", strings.Repeat("long", 200)} {
		f.Add(task)
	}
	valid := regexp.MustCompile(`^hmz/([a-z0-9_]+-)*4d9fe3$`)
	f.Fuzz(func(t *testing.T, task string) {
		if name := NameFor(task, "20270102T092005.426Z-4d9fe3"); !valid.MatchString(name) || len(name) > 60 {
			t.Errorf("NameFor(%q) = %q", task, name)
		}
	})
}
