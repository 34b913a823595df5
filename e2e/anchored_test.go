package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"hmz.local/e2e/internal/rig"
	"hmz.local/sdk/plugin/hmztest/cluster"
)

// farApp is a folder that only the server has, under one that this machine lacks too.
const farApp = "/run/far/app"

// anchorTo saves the runtime ssh@far, and makes farApp there, with a program that is nowhere else.
func anchorTo(t *testing.T, p *rig.Project, affinity, more string) *cluster.SSHServer {
	_, server := sshTarget(t, p)
	settings := fmt.Sprintf("runtimes: {ssh: {far: {alias: %s, workdir: %s, affinity: [%s], env: {PATH: '/run/far/bin:/usr/bin:/bin'}}, %s}}", server.Host, farApp, affinity, more)
	must(t, os.WriteFile(filepath.Join(p.Home, ".hmz", "settings.yaml"), []byte(settings), 0o600))
	server.Run(`mkdir -p /run/far/bin /run/far/app/sub && cd /run/far && git init -q app && printf '#!/bin/sh\ntr a-z A-Z\n' >bin/shout && chmod +x bin/shout`)
	p.Write("far.star", farTurn)
	return server
}

func TestRealCLIsAnchored(t *testing.T) {
	t.Parallel()
	const command = "RUN<<cd sub && shout <../in >../out; env >../seen>> "
	for _, test := range []struct {
		cli    realCLI
		prompt string
	}{
		{realClaude(), `CALL<<Write {"file_path": "/run/far/app/in", "content": "quiet words"}>> ` + command + `RUN<<touch in-sub>> CALL<<Read {"file_path": "/run/far/app/out"}>>`},
		// codex has no tool to read with, but a patch applies only to what it finds.
		{realCodex(t), `CALL<<exec "text(await tools.apply_patch('*** Begin Patch\\n*** Add File: /run/far/app/in\\n+quiet words\\n*** End Patch'))">> ` + command +
			`CALL<<exec "text(await tools.apply_patch('*** Begin Patch\\n*** Update File: out\\n@@\\n QUIET WORDS\\n+read\\n*** End Patch'))">> RUN<<touch sub/in-sub; grep -q read out && cat out>>`},
	} {
		t.Run(test.cli.program, func(t *testing.T) {
			t.Parallel()
			p, _ := test.cli.project(t)
			server := anchorTo(t, p, "local", "")
			p.Setenv("ORDINARY", "crosses")
			ended := execute(t, p, 0, "-f", "./far.star", "-a", test.cli.spec, "-e", "far=ssh@far", test.prompt)
			if !strings.Contains(fmt.Sprint(ended.Value), "QUIET WORDS") {
				t.Errorf("it said %q", ended.Value)
			}
			seen := server.Run("cd " + farApp + " && cat seen sub/in-sub")
			if strings.Contains(seen, rig.Canary) || strings.Contains(seen, "_URL=") || strings.Contains(seen, p.Home) || !strings.Contains(seen, "ORDINARY=crosses") {
				t.Errorf("the command had\n%s", seen)
			}
			if record, _ := os.ReadFile(filepath.Join(epicDir(t, p, ended.Epic), "epic.jsonl")); !strings.Contains(string(record), `"harness":"local"`) {
				t.Errorf("the epic says\n%s", record)
			}
		})
	}
}

func TestAnAnchoredAgent(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{"local": nil, `"ssh:beside"`: nil, "local, self": {"--no-fence"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t)
			beside := cluster.SSH(t, cluster.SSHOptions{})
			server := anchorTo(t, p, name, fmt.Sprintf("beside: {alias: %s, config: %s}", beside.Host, beside.Config))
			server.Run(`cd ` + farApp + `; cat >a.yaml <<'END'
- write: {in: "quiet\n"}
  run: shout <in; pwd; echo complaint >&2; mv in moved; git status --short | grep moved
- write: {last: "unseen by any command\n"}
END`)
			p.Write("two.star", `
def main(ctx):
    a = ctx.agents.a.session(env = ctx.envs.far)
    return [a.turn("one").text, a.turn("two") and ctx.envs.far.read("last")]

flow(main, agents = {"a": agent(online = "none")}, envs = {"far": env()})
`)
			ended := execute(t, p, 0, append(flags, "-f", "./two.star", "-a", "scripted/a.yaml", "-e", "far=ssh@far")...)
			for _, want := range []string{"QUIET\n", farApp + "\n", "complaint", "?? moved", "unseen by any command"} {
				if !strings.Contains(fmt.Sprint(ended.Value), want) {
					t.Errorf("%q lacks %q", ended.Value, want)
				}
			}
			if there(filepath.Join(beside.Home, ".cache/humanize-mirrors/*/moved")) != strings.Contains(name, "beside") || there("/run/far") {
				t.Error("the mirror is on the wrong machine, or the fence left a trace")
			}
		})
	}
}

func TestRolesWithOtherGrantsShareAMirror(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	server := anchorTo(t, p, "local", "")
	server.Run(`cd ` + farApp + `; echo '- write: {sub/note: a}' >narrow.yaml; echo '- write: {top: b, .hmz/flows/x.star: c}' >wide.yaml`)
	p.Write("share.star", `
def main(ctx):
    for role in [ctx.agents.narrow, ctx.agents.wide]:
        role.turn("go", env = ctx.envs.far)
    return ctx.envs.far.read("sub/note") + ctx.envs.far.read("top")

flow(main, agents = {"narrow": agent(local = "read", write = ["sub"]), "wide": agent()}, envs = {"far": env()})
`)
	ran := p.Run("exec", "--json", "-f", "./share.star", "-a", "narrow=scripted/narrow.yaml", "-a", "wide=scripted/wide.yaml", "-e", "far=ssh@far")
	if endingOf(t, ran).Value != "ab" || strings.Count(noticesOf(ran), "so it is set aside") != 1 || there(filepath.Join(p.Home, ".hmz/envs/mirrors/anchored/*/.hmz")) {
		t.Errorf("got %v\n%s", endingOf(t, ran), noticesOf(ran))
	}
}

func TestALostLinkLosesNoEdit(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	server := anchorTo(t, p, "local", "")
	p.Write("lost.star", `
def main(ctx):
    return ctx.agents.a.turn("RUN<<test -e began || { touch began; sleep 600; }; cat edit>>", env = ctx.envs.far).text

flow(main, agents = {"a": agent()}, envs = {"far": env()})
`)
	go func() {
		for !strings.HasSuffix(server.Run("ls "+farApp+"/began || true"), "began") {
			time.Sleep(50 * time.Millisecond)
		}
		mirrors, _ := filepath.Glob(filepath.Join(p.Home, ".hmz/envs/mirrors/anchored/*/sub"))
		_ = os.WriteFile(filepath.Join(mirrors[0], "../edit"), []byte("kept"), 0o644)
		server.Cut()
	}()
	// The turn fails, and is tried again as any that was dropped.
	ran := p.Run("exec", "--json", "-f", "./lost.star", "-a", "scripted", "-e", "far=ssh@far")
	if ended := endingOf(t, ran); ended.Value != "kept" || !strings.Contains(ran.Stdout, "edits that have not crossed are kept") {
		t.Errorf("got %+v", ran)
	}
}

func TestAWorkdirThatWouldCoverTheHomeTakesTheNextEntry(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	anchorTo(t, p, "local, self", "")
	ended := execute(t, p, 0, "-f", "./far.star", "-a", "scripted", "-e", "far=ssh@far"+p.Home, "SAY<<hi>>")
	if record, _ := os.ReadFile(filepath.Join(epicDir(t, p, ended.Epic), "epic.jsonl")); !strings.Contains(string(record), `"harness":"self"`) {
		t.Errorf("the epic says\n%s", record)
	}
}

func TestACLIThatCannotBeAnchoredIsRefusedUpFront(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	anchorTo(t, p, "local", "")
	settings := filepath.Join(p.Home, ".hmz", "settings.yaml")
	saved, _ := os.ReadFile(settings)
	must(t, os.WriteFile(settings, append(saved, "\nclis: {mine: [/bin/cat]}\n"...), 0o600))
	if ended := execute(t, p, 2, "-f", "./far.star", "-a", "mine", "-e", "far=ssh@far", "hi"); !strings.Contains(ended.Reason, "mine cannot be anchored") {
		t.Errorf("got %q", ended.Reason)
	}
}
