package flowverse

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"hmz.local/core/internal/flow/interp"
)

func TestFindFrom(t *testing.T) {
	workspace := project(t, map[string]string{
		".hmz/flows/near.star":        says("local"),
		".hmz/flows/chat.star":        says("local chat"),
		".hmz/flows/far.star":         says("far"),
		"~/.hmz/flows/near.star":      says("user"),
		"~/.hmz/flows/boss/flow.star": says("boss") + "flow(lambda ctx: 0, name = 'aide', description = 'aide', hidden = True)",
		"~/.hmz/flows/boss/part.star": says("part"),
	})
	for _, test := range []struct{ caller, ref, want string }{
		{"boss", ":aide", "aide"},
		{"boss", "near", "user"},
		{"boss", "@local/near", "local"},
		{"boss", "far", "far"},
		{"boss", "./part", "part"},
		{"boss", "../near.star:near", "user"},
		{"far", "near", "local"},
		{"rlar", "chat", "Talk with"},
		{"boss", ":aid", `boss has no flow "aid"; did you mean "aide"`},
		{"boss", "nearr", `there is no flow "nearr"; did you mean "near"`},
		{"boss", "", "no flow is named"},
	} {
		caller, err := Find(workspace, test.caller)
		if err != nil {
			t.Fatal(err)
		}
		f, err := FindFrom(workspace, caller, test.ref)
		got := fmt.Sprint(err)
		if err == nil {
			got = f.Description
		}
		if !strings.HasPrefix(got, test.want) {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}

func TestLoad(t *testing.T) {
	workspace := project(t, map[string]string{
		"a/flow.star":      "load('lib/one.star', 'main', 'SHARED')\nload('./two.star', 'WORDS')\nflow(main, description = WORDS[0], params = {'n': param.int(1)})",
		"a/lib/one.star":   "\ufeffload('../two.star', 'WORDS')\r\nSHARED = WORDS\r\ndef main(ctx):\r\n  return ctx.task * ctx.params.n\r\ndef other(ctx):\r\n  ctx.params.more",
		"a/two.star":       "WORDS = ['shared']\n" + says("not the loader's"),
		"a/lib/late.star":  "flow(lambda ctx: main(ctx))\nload('inner.star', 'main')",
		"a/lib/inner.star": "def main(ctx):\n  return ctx.task",
	})
	flows, warnings, err := Check(t.Context(), workspace, "./a")
	if err != nil || len(warnings) > 0 || len(flows) != 1 || flows[0].Description != "shared" || !flows[0].NeedsTask {
		t.Errorf("got %+v, %v, %v", flows, warnings, err)
	}
	if f, err := Find(workspace, "./a/lib/late"); err != nil || !f.NeedsTask {
		t.Errorf("a load after flow(): got %+v, %v", f, err)
	}
}

func TestLoadRefuses(t *testing.T) {
	const half = "x = 1\nfor _ in range(120000): pass"
	for name, want := range map[string]string{
		"../outside.star": `flow.star:1:6: cannot load "../outside.star": it is outside the flow's folder`,
		"/outside.star":   "outside the flow's folder",
		"link.star":       "escapes",
		"notes.txt":       "must end in .star",
		"absent.star":     "absent.star: no such file",
		"flow.star":       "flow.star loads flow.star",
		"ping.star":       `pong.star:1:6: cannot load "ping.star": ping.star loads pong.star loads ping.star`,
		"broken.star":     "broken.star:1:",
		"divides.star":    "divides.star:2:7: floored division by zero",
		"big.star":        "1 MiB",
		"both.star":       "took 1000000 steps",
		"thaws.star":      "frozen list",
		"acts.star":       "can only declare",
	} {
		workspace := project(t, map[string]string{
			"outside.star": "x = 1", "a/flow.star": fmt.Sprintf("load(%q, 'x')\n", name) + says("a"),
			"a/ping.star": "load('pong.star', 'x')", "a/pong.star": "load('ping.star', 'x')",
			"a/broken.star": "def (", "a/divides.star": "\nx = 1 // 0", "a/big.star": strings.Repeat("#", interp.MaxSource+1),
			"a/half.star": half, "a/both.star": "load('half.star', y = 'x')\n" + half,
			"a/list.star": "y = []", "a/thaws.star": "load('list.star', 'y')\ny.append(1)", "a/acts.star": "sleep(1)",
		})
		if err := os.Symlink("../outside.star", filepath.Join(workspace, "a/link.star")); err != nil {
			t.Fatal(err)
		}
		if _, err := Find(workspace, "./a"); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", name, err, want)
		}
	}
}
