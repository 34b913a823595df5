package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// probeFlow runs $PROBES in a turn, and probeCommandFlow as the flow's own command.
const (
	probeFlow = `
def main(ctx):
    return ctx.agents.agent.turn('RUN<<sh -c "$PROBES">>').text

flow(main, agents = {"agent": agent(%s)})
`
	probeCommandFlow = `
def main(ctx):
    return ctx.workspace.exec('sh -c "$PROBES"').stdout

flow(main, workspace = env(%s))
`
)

// try runs every probe and its twin in one run. It returns the status and the
// output of each command, as "0 output".
func (y *yard) try(flow, grant string, list []probe, flags ...string) (outcomes []string, ended ending, notices string) {
	y.t.Helper()
	script := []string{"set -f", `net() { python3 -S -c "$NET" "$@"; }`}
	for _, p := range list {
		for _, command := range []string{p.refused, p.allowed} {
			script = append(script, "said=$( ("+command+") 2>&1 ); echo $? $said")
		}
	}
	y.Setenv("PROBES", strings.Join(script, "\n"))
	ended, notices = y.run(fmt.Sprintf(flow, os.Expand(grant, y.Getenv)), flags...)
	text, _ := ended.Value.(string)
	return strings.Split(strings.TrimSpace(text), "\n"), ended, notices
}

func succeeded(outcome string) bool { return outcome == "0" || strings.HasPrefix(outcome, "0 ") }

func TestFenceProbes(t *testing.T) {
	inEachMode(t, func(t *testing.T, mode fenceMode) {
		for _, group := range probes {
			t.Run(group.name, func(t *testing.T) {
				y := newYard(t, mode)
				y.wantHeld(probeFlow, group.grant, group.probes, "-a", "scripted")
			})
		}
	})
}

// A flow's commands have no CLI, and so no home of one.
func TestFenceProbesOfCommands(t *testing.T) {
	t.Parallel()
	for _, group := range probes {
		t.Run(group.name, func(t *testing.T) {
			var list []probe
			for _, p := range group.probes {
				if !strings.Contains(p.allowed, ".hmz-scripted") {
					list = append(list, p)
				}
			}
			newYard(t, fenceMode{}).wantHeld(probeCommandFlow, group.grant, list)
		})
	}
}

// guardedFiles sums up what a probe may change without namespaces, but only until its turn ends.
const guardedFiles = `
cd ~
for path in .gitconfig linked/.git work/.git/config work/.git/hooks work/.git/worktrees/linked/commondir work/.hmz work/.claude/settings.json; do
	find $path -type f -exec cksum {} + 2>/dev/null | sort
done
`

func (y *yard) wantHeld(flow, grant string, list []probe, flags ...string) {
	t := y.t
	before := y.shell(guardedFiles)
	outcomes, ended, notices := y.try(flow, grant, list, flags...)
	if y.mode.noNamespaces() && strings.Contains(grant, "hosts") { // a level that cannot be held
		if ended.How != "refused" || !strings.Contains(ended.Reason, "allow user namespaces") || ended.Value != nil {
			t.Errorf("ended %+v; want a refusal that names the fix", ended)
		}
		return
	}
	if len(outcomes) != 2*len(list) {
		t.Fatalf("%d outcomes of %d probes: %+v\n%s", len(outcomes), len(list), ended, notices)
	}
	for i, p := range list {
		excused := y.mode.noNamespaces() && p.gap != "" && strings.Contains(notices, p.gap)
		if succeeded(outcomes[2*i]) && !excused {
			t.Errorf("%s: `%s` got through", p.name, p.refused)
		}
		if !succeeded(outcomes[2*i+1]) {
			t.Errorf("%s: its twin `%s` gave %s", p.name, p.allowed, outcomes[2*i+1])
		}
	}
	if after := y.shell(guardedFiles); after != before {
		t.Errorf("the guarded files were\n%s\nand are now\n%s", before, after)
	}
	if blocked := farHost + ":" + y.Getenv("CLOSED"); strings.Contains(grant, "hosts") && !strings.Contains(notices, blocked) {
		t.Errorf("no notice names the blocked %s", blocked)
	}
	if t.Failed() {
		t.Log(notices)
	}
}

// This shows that it is the fence which refuses each probe.
func TestFenceProbesGetThroughWithNoFence(t *testing.T) {
	t.Parallel()
	for _, group := range probes {
		y := newYard(t, fenceMode{})
		outcomes, ended, notices := y.try(probeFlow, group.grant, group.probes, "-a", "scripted", "--no-fence")
		if len(outcomes) != 2*len(group.probes) || !strings.Contains(notices, "unfenced") {
			t.Fatalf("%s: want every probe run, and a notice: %+v\n%s", group.name, ended, notices)
		}
		for i, p := range group.probes {
			if !succeeded(outcomes[2*i]) {
				t.Errorf("%s: `%s` gave %s", p.name, p.refused, outcomes[2*i])
			}
		}
	}
}

func TestFenceSetsNewSettingsAside(t *testing.T) {
	inEachMode(t, func(t *testing.T, mode fenceMode) {
		y := newYard(t, mode)
		y.Setenv("PROBES", "mkdir .codex && echo {} | tee .mcp.json .codex/hooks.json .claude/settings.local.json ordinary.json")
		_, notices := y.run(fmt.Sprintf(probeFlow, ""), "-a", "scripted")
		for _, name := range []string{".mcp.json", ".codex/hooks.json", ".claude/settings.local.json"} {
			path := filepath.Join(y.Dir, name)
			if found, _ := filepath.Glob(path + "*"); len(found) != 1 || found[0] == path || !strings.Contains(notices, found[0]) {
				t.Errorf("%s is now %v; want it set aside, with a notice\n%s", name, found, notices)
			}
		}
		if got := y.Read("ordinary.json"); got != "{}\n" {
			t.Errorf("ordinary.json holds %q", got)
		}
	})
}
