package fence

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"hmz.local/sdk/plugin/failure"
)

func somePath() *rapid.Generator[string] {
	return rapid.Custom(func(t *rapid.T) string {
		return "/" + strings.Join(rapid.SliceOfN(rapid.SampledFrom([]string{"no-a", "no-a.b", "no-ab"}), 0, 3).Draw(t, "names"), "/")
	})
}

func somePolicy(t *rapid.T) Policy {
	rule := rapid.Custom(func(t *rapid.T) Rule {
		return Rule{Path: somePath().Draw(t, "path"), Access: rapid.SampledFrom([]Access{Hidden, Read, Write}).Draw(t, "access")}
	})
	return Policy{Rules: rapid.SliceOfN(rule, 1, 12).Draw(t, "rules"), Online: rapid.Bool().Draw(t, "online")}
}

func TestChangesDecideAsTheRulesDo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		policy, path := somePolicy(t), somePath().Draw(t, "path")
		if got, want := (Policy{Rules: policy.changes()}).RuleFor(path).Access, policy.RuleFor(path).Access; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	})
}

func TestParseReadsAPolicyBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		policy := somePolicy(t)
		text, _ := json.Marshal(policy)
		if got, err := Parse(string(text)); err != nil || !reflect.DeepEqual(got, policy) {
			t.Errorf("got %+v, %v", got, err)
		}
	})
}

func TestParse(t *testing.T) {
	dir := Resolved(t.TempDir())
	t.Chdir(dir)
	policy, err := Parse(`{"read": ["/", "sub"], "write": ["."], "hosts": ["model.test"], "tmp": "tmp"}`)
	want := Policy{Rules: []Rule{{Path: dir, Access: Write}, {Path: "/", Access: Read}}, Hosts: []string{"model.test"}, Scratch: dir + "/tmp"}
	if err != nil || !reflect.DeepEqual(policy, want) {
		t.Errorf("got %+v, %v", policy, err)
	}
	for text, want := range map[string]string{
		``: "write an object", `{"listen": []}`: `"listen"`, `{} {}`: "text after", `{"write": [""]}`: "absolute path",
		`{"rules": [{"path": "/", "access": "all"}]}`: "use none, read or write",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestHold(t *testing.T) {
	usual := []Rule{{Path: "/", Access: Read}, {Path: "/w", Access: Write}, {Path: "/w/hooks", Access: Read, Hardening: true}}
	full, bare := Features{Namespaces: true, Landlock: 9, Seccomp: true}, Features{Landlock: 9, Seccomp: true}
	for _, c := range []struct {
		features Features
		policy   Policy
		gaps     int
		refusal  string
	}{
		{full, Policy{Rules: usual, Hosts: []string{"model.test"}}, 0, ""},
		{bare, Policy{Rules: usual, Online: true}, 3, ""},
		{bare, Policy{Rules: usual[:2], Online: true}, 2, ""},
		{bare, Policy{Rules: usual, Hosts: []string{"model.test"}}, 0, "offline"},
		{bare, Policy{Rules: append(usual[:2:2], Rule{Path: "/w/repo", Access: Read}), Online: true}, 0, "/w/repo"},
		{Features{Namespaces: true, Seccomp: true}, Policy{Rules: usual[1:]}, 0, "without Landlock"},
		{Features{Seccomp: true}, Policy{Rules: usual, Online: true}, 0, "neither"},
	} {
		c.features.Fix = "the fix"
		gaps, err := c.features.Gaps(c.policy)
		refused := failure.KindOf(err) == failure.Sandboxed && strings.Contains(err.Error(), c.refusal) && strings.HasSuffix(err.Error(), "the fix")
		if len(gaps) != c.gaps || refused != (c.refusal != "") {
			t.Errorf("%+v: got %q, %v", c, gaps, err)
		}
	}
}

func TestEnviron(t *testing.T) {
	home := Resolved(t.TempDir())
	settings := filepath.Join(home, "goenv")
	if err := os.WriteFile(settings, []byte("GOPROXY=https://modules.test\r\nGOFLAGS=-trimpath\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	policy := Policy{Scratch: "/s", Rules: []Rule{{Path: "/", Access: Read}, {Path: home + "/.cache/pip", Access: Write}}}
	check := func(extra, proxy string, want ...string) {
		t.Helper()
		got := policy.Environ([]string{"HOME=" + home, "GOENV=" + settings, "GOMODCACHE=/m", "TMPDIR=/tmp", "no_proxy=*", extra}, proxy)
		for _, variable := range want {
			if !slices.Contains(got, variable) {
				t.Errorf("%s is not among %q", variable, got)
			}
		}
	}
	check("UV_CACHE_DIR=/s/mine", "127.0.0.1:9", "TMPDIR=/s", "GOCACHE=/s/cache/gocache", "npm_config_cache=/s/cache/npm_config_cache",
		"PIP_CACHE_DIR="+home+"/.cache/pip", "UV_CACHE_DIR=/s/mine", "GOMODCACHE=/m", "https_proxy=http://127.0.0.1:9", "no_proxy=localhost,127.0.0.1,::1")
	policy.Online = true
	check("", "", "no_proxy=*", "GOMODCACHE=/s/cache/gomodcache", "GOPROXY=file:///m/cache/download|https://modules.test", "GOFLAGS=-trimpath -modcacherw")
	check("GOPRIVATE=corp.test", "", "GOMODCACHE=/m")
}
