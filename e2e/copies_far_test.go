package e2e

import (
	"fmt"
	"strings"
	"testing"
)

const farCopyFlow = `
def main(ctx):
    tree = ctx.envs.far.worktree()
    said = ctx.agents.a.turn(ctx.task, env = tree).text
    return [said, tree.read("in"), tree.read("deps/out"), ctx.envs.far.exec("git status --short; cat deps/out").stdout]

flow(main, agents = {"a": agent()}, envs = {"far": env()})
`

func TestAWorktreeOnAnotherMachineStandsForItsOriginal(t *testing.T) {
	t.Parallel()
	const prompt = `CALL<<Write {"file_path": "/run/far/app/in", "content": "quiet words"}>> RUN<<cd sub; /run/far/app/deps/tool>> ` +
		`RUN<<cd ..; git status --short | tee -a deps/out; pwd | tee -a deps/out>> CALL<<Read {"file_path": "/run/far/app/deps/out"}>>`
	for _, affinity := range []string{"local", "self"} {
		t.Run(affinity, func(t *testing.T) {
			t.Parallel()
			cli := realClaude()
			p, _ := cli.project(t)
			server := anchorTo(t, p, affinity, "")
			server.Run(`cd ` + farApp + ` && echo deps >.gitignore && touch sub/file && git add . && git -c user.name=t -c user.email=t@localhost commit -qm first
				mkdir deps && cd deps && seq 1600 | xargs touch && echo user >out
				printf '#!/bin/sh\nshout </run/far/app/in >/run/far/app/deps/out\n' >tool && chmod +x tool`)
			p.Write("copy.star", farCopyFlow)
			got := fmt.Sprintf("%q", execute(t, p, 0, "-f", "./copy.star", "-a", cli.spec, "-e", "far=ssh@far", prompt).Value)
			if want := `"quiet words" "QUIET WORDS?? in\n/run/far/app\n" "user\n"]`; !strings.HasSuffix(got, want) || strings.Count(got, "QUIET WORDS") != 2 {
				t.Errorf("got %s, want it to end in %s", got, want)
			}
		})
	}
}
