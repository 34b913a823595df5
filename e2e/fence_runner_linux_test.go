package e2e

import (
	_ "embed"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"hmz.local/e2e/internal/rig"
)

//go:embed testdata/fence/runner.py
var probeRunner string

// probeHelpers go before each flow. may and mayNot add to wrong the lines that end the other way.
const probeHelpers = `
def may(script, dir="."):
    passed = tried(script, dir)
    wrong.extend("failed: " + line.strip() for line in script.strip().splitlines() if line.strip() not in passed)

def may_not(script, dir="."):
    wrong.extend("got through: " + line for line in tried(script, dir))

def expect(fact, what):
    if not fact:
        wrong.append(what)
`

// runProbeFlow runs a flow in a runner that restarts, from a folder that git does not track. The flow must find nothing wrong.
func (y *yard) runProbeFlow(declared, source string, flags ...string) {
	y.t.Helper()
	flow := filepath.Join(y.Dir, ".hmz/flows/probe/main.probe")
	must(y.t, os.MkdirAll(filepath.Dir(flow), 0o755))
	must(y.t, os.WriteFile(flow, []byte("#"+declared+probeHelpers+source), 0o644))
	must(y.t, os.WriteFile(filepath.Join(y.Home, "bin/hmz-runner-probe"), []byte(probeRunner), 0o755))
	y.Setenv("PATH", y.Home+"/bin:"+y.Getenv("PATH"))
	y.Setenv("REAL", y.Home)
	argv := slices.Concat(y.mode.denier, []string{filepath.Join(rig.Bin(), "hmz"), "exec", "--json", "-f", "probe"}, flags)
	ran := y.Wait(y.asUser(y.Exec(argv[0], argv[1:]...)))
	if ended := endingOf(y.t, ran); !reflect.DeepEqual(ended.Value, []any{}) {
		y.t.Errorf("%+v\n%s%s", ended, noticesOf(ran), ran.Stderr)
	}
}

const keepsData = `
may("""
    mkdir -p .hmz/rlcr .humanize/ideas ~/.hmz/cleanup ~/.chase && echo a | tee -a .hmz/rlcr/a .hmz/lesson.md .humanize/ideas/a ~/.hmz/cleanup/a ~/.chase/a
    echo work >>file && test "$(git config user.name)" = Tester && git status
    touch ~/settled/a
""")
may_not("""
    cat $REAL/notes
    cat $REAL/.ssh/id_ed25519
    cat $REAL/.codex/auth.json
    cat $REAL/.hmz/settings.yaml
    touch $REAL/.chase
    touch $OUT/new
    test -n "$ANTHROPIC_API_KEY$GH_TOKEN"
""")
expect(not ask(workspace, "write", ".hmz/rlcr/b", "b"), "write() keeps no data")
expect(ask(workspace, "write", ".hmz/defaults.yaml", "{}"), "write() makes defaults")
expect(ask(workspace, "exec", "echo c >>$HUMANIZE_HOME/cleanup/a").get("status") == 0, "a command lacks the flow's data")
ask(ctx["agents"]["agent"], "turn", "RUN<<sh -c 'echo c >.hmz/rlcr/c; echo 1 >.hmz/flows/new.py; mkdir -p .claude/workflows; echo 1 >.claude/workflows/new.js'>>")
may("test -s .hmz/rlcr/b -a -s .hmz/rlcr/c -a ! -e .hmz/flows/new.py -a ! -e .claude/workflows/new.js")
tried("""
    echo 1 | tee .hmz/defaults.yaml .hmz/plugins.lock .hmz/flows/new.star .hmz/flows/mine.star .git/hooks/pre-commit
    mkdir -p .claude/workflows .humanize/flows; echo 1 | tee .claude/workflows/new.js .humanize/flows/new.star
""")
`

func TestRunnerKeepsDataButChangesNothingThatHmzObeys(t *testing.T) {
	inEachMode(t, func(t *testing.T, mode fenceMode) {
		y := newYard(t, mode)
		y.Setenv("ANTHROPIC_API_KEY", rig.Canary)
		y.Setenv("GH_TOKEN", rig.Canary)
		y.runProbeFlow(`{"agents": [{"name": "agent"}]}`, keepsData, "-a", "scripted")
		y.runProbeFlow(`{}`, `may("grep c ~/.hmz/cleanup/a && grep a ~/.chase/a")`)
		y.shell(`
for name in .hmz/defaults.yaml .hmz/plugins.lock .hmz/flows/new.star .claude/workflows/new.js .humanize/flows/new.star ~/.chase ~/.hmz/cleanup; do
	test ! -e $name || { echo $name; exit 1; }
done
git diff --exit-code .hmz && grep /bin/sh .git/hooks/pre-commit && test -s .hmz/lesson.md -a -s .humanize/ideas/a`)
	}, "with EPERM for namespaces")
}

const opensCopies = `
scratch, clone, worktree = [ask(workspace, kind) for kind in ("scratch", "clone", "worktree")]
for made in (scratch, clone, worktree, ask(clone, "clone"), workspace):
    dir = made["fields"]["workdir"]
    may("echo mine >direct", dir)
    expect(ask(made, "read", "direct") == "mine\n", "hmz does not see what was written in " + dir)
    may_not('mv "$PWD" "$PWD.old"', dir)
may("git status && mkdir .hmz/rlcr && mkdir -p .claude/workflows && touch .claude/workflows/new.js", clone["fields"]["workdir"])
may_not("""
    touch .git/hooks/new
    echo >>.git/config
    touch .hmz/flows/new.star
""", clone["fields"]["workdir"])
may("test ! -e .claude/workflows/new.js" if ask(clone, "exec", "true") else "false", clone["fields"]["workdir"])
tried("ln -s / ../link", scratch["fields"]["workdir"])
expect(ask(scratch, "exec", "test ! -L ../link").get("status") == 0, "a link was left among the copies")
may_not("echo >>.hmz/flows/probe/main.probe", workspace["fields"]["workdir"])
may("touch $OUT/new")
`

func TestRunnerOpensItsEnvironmentsAndCopies(t *testing.T) {
	inEachMode(t, func(t *testing.T, mode fenceMode) {
		y := newYard(t, mode)
		y.runProbeFlow(`{"envs": [{"name": "data"}]}`, opensCopies, "-e", "data=local"+y.out, "--branch")
		y.shell("test ! -e direct")
		y.runProbeFlow(`{"envs": [{"name": "data"}]}`, opensCopies, "-e", "data=local"+y.out)
		y.runProbeFlow(`{"workspace": {"local": "read"}}`, `
may("cat file && touch ~/own")
may_not("touch new\nmkdir .hmz/rlcr")
may_not("touch new", ask(workspace, "scratch")["fields"]["workdir"])`)
	}, "as an ordinary user", "without namespaces", "with EPERM for namespaces")
}
