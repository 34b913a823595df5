package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"hmz.local/sdk/plugin/sandbox"
)

// inCopies returns a flow that runs $PROBES in a copy, and returns its output. The copy is an expression of w, the workspace.
func inCopies(copy string) string {
	return fmt.Sprintf(`
def main(ctx):
    w = ctx.workspace
    return " ".join(%s.exec('sh -ec "$PROBES" 2>&1').stdout.split())

flow(main)`, copy)
}

// eachKindOfCopy are expressions for inCopies.
var eachKindOfCopy = []string{"w.worktree()", "w.clone()", "w.clone().worktree()", "w.worktree().clone()", "w.worktree().worktree()"}

// probe runs a script in a copy, and compares its words.
func (y *yard) probe(copy, script, want string, flags ...string) {
	y.t.Helper()
	y.Setenv("PROBES", script)
	if ended, notices := y.run(inCopies(copy), flags...); ended.Value != want {
		y.t.Errorf("in %s:\ngot  %+v\nwant %q\n%s", copy, ended, want, notices)
	}
}

// withIgnoredFiles has a folder that is large enough for a layer, a small one, and a file.
const withIgnoredFiles = `
printf 'deps/\ncache/\n.env\n' >.gitignore && git add . && git commit -qm ignore
mkdir -p deps/many deps/lib cache && (cd deps/many && seq 1600 | xargs touch)
echo user | tee deps/lib/kept deps/lib/doomed cache/small .env >/dev/null
ln -s "$PWD/file" deps/link
printf '#!/bin/sh\ncat "%s/file"\n' "$PWD" >deps/tool && chmod +x deps/tool
`

const userState = `find . -name .git -prune -o -type f -print | sort | xargs cksum | cksum; git status --short`

func TestACopyStandsForItsOriginal(t *testing.T) {
	forEachUser(t, func(t *testing.T, mode fenceMode) {
		y := newYard(t, mode)
		y.shell(withIgnoredFiles)
		y.Setenv("ORIGINAL", y.Dir)
		y.Setenv("PATH", y.Dir+"/deps:"+y.Getenv("PATH"))
		before := y.shell(userState)
		want := "user user user 1600 copy copy M file committed copy"
		if mode.noNamespaces() {
			want = strings.TrimSuffix(want, "copy") + "unreadable"
		}
		for _, copy := range eachKindOfCopy {
			y.probe(copy, `cat deps/lib/kept cache/small .env; ls deps/many | wc -l
				echo copy | tee file deps/lib/kept cache/small .env >/dev/null; rm deps/lib/doomed
				cat deps/link; deps/tool >/dev/null; tool
				git status --short; git commit -qam committed; git log -1 --format=%s
				cat $ORIGINAL/file 2>/dev/null || echo unreadable`, want)
		}
		if after := y.shell(userState); after != before {
			t.Errorf("the user's files were\n%s\nand are\n%s", before, after)
		}
	})
}

const layersOfCopiesFlow = `
def words(env, script):
    return " ".join(env.exec("exec 2>&1; " + script).stdout.split())

def main(ctx):
    tree = ctx.workspace.worktree()
    ctx.agents.worker.turn("RUN<<echo agent >deps/lib/kept; rm deps/lib/doomed; rm -r deps/many; mkdir deps/many; touch deps/many/only>>", env = tree)
    tree.write("deps/lib/written", "flow")
    look = "cat deps/lib/*; echo; ls deps/many"
    clone = tree.clone()
    return "|".join([
        words(tree, look),
        tree.read("deps/tool")[:9],
        words(tree.subdir("deps/lib"), "ls"),
        words(clone, look),
        call("outside", workspace = clone),
        words(clone, look),
        words(ctx.workspace.worktree(), "rm -r deps && mkdir deps && ls deps && echo rebuilt"),
        words(ctx.workspace.worktree(), "mv deps moved && ls moved/lib"),
        words(ctx.workspace.worktree(copy = ["deps"]), "mv deps moved 2>/dev/null && ls moved/lib"),
        words(ctx.workspace.worktree(ignored = False, copy = ["deps/lib/kept"]), "find .env cache deps -type f 2>/dev/null"),
    ])

flow(main, agents = {"worker": agent()}, trusted = ` + trustedLook + `)
`

const (
	trustedLook = `{"look": ["sh", "-c", "cat deps/lib/*; echo; ls deps/many; echo trusted >file; deps/tool"]}`
	outsideFlow = `flow(lambda ctx: " ".join(ctx.trusted("look").stdout.split()), trusted = ` + trustedLook + `)`
)

func TestWhatIsWrittenToAnIgnoredFolderStaysWithTheCopy(t *testing.T) {
	forEachUser(t, func(t *testing.T, mode fenceMode) {
		y := newYard(t, mode)
		y.shell(withIgnoredFiles)
		y.shell("cat >.hmz/flows/outside.star <<'END'\n" + outsideFlow + "\nEND")
		before := y.shell(userState)
		ended, notices := y.run(layersOfCopiesFlow, "-a", "scripted", "--allow", "look")
		const seen = "agent flow only"
		if want := seen + "|#!/bin/sh|kept written|" + seen + "|" + seen + " trusted|" + seen + "|rebuilt|doomed kept|doomed kept|deps/lib/kept"; ended.Value != want {
			t.Errorf("got  %+v\nwant %q\n%s", ended, want, notices)
		}
		if after := y.shell(userState); after != before {
			t.Errorf("the user's files were\n%s\nand are\n%s", before, after)
		}
	})
}

const unignoringFlow = `
def main(ctx):
    changes = []
    for tree in [ctx.workspace.worktree(), ctx.workspace.clone()]:
        tree.exec("git add --force .env && git commit -qm forced && : >.gitignore && touch deps/new added", check = True)
        changes += [line[13:].split()[0] for line in tree.diff().splitlines() if line.startswith("diff --git ")]
    return " ".join(changes)

flow(main)
`

const plantInALayerFlow = `
def main(ctx):
    tree = ctx.workspace.worktree()
    hook = "deps/inner/.git/hooks/pre-commit"
    planted = tree.exec("git init -q deps/inner && echo true >%s && chmod +x %s && echo planted" % (hook, hook))
    return (planted.stdout + tree.exec("cat %s || echo gone" % hook).stdout).split()[-2:] == ["planted", "gone"]

flow(main)`

func TestWhatIsSetAsideInALayerIsGoneForLaterCommands(t *testing.T) {
	forEachUser(t, func(t *testing.T, mode fenceMode) {
		y := newYard(t, mode)
		y.shell(withIgnoredFiles)
		if ended, notices := y.run(plantInALayerFlow); fmt.Sprint(ended.Value) != "true" {
			t.Errorf("got %+v\n%s", ended, notices)
		}
	})
}

func TestIgnoredFilesThatCameAlongAreNoChanges(t *testing.T) {
	t.Parallel()
	y := newYard(t, fenceMode{})
	y.shell(withIgnoredFiles)
	ended, notices := y.run(unignoringFlow)
	if want := ".gitignore added deps/new .gitignore added deps/new"; ended.Value != want || !strings.Contains(notices, "one of your ignored files") {
		t.Errorf("got %+v, want %q\n%s", ended, want, notices)
	}
}

const withSubmodules = `
git config --global protocol.file.allow always
for name in inner lib; do git init -q ~/$name; echo $name >~/$name/text; echo built >~/$name/.gitignore; done
(cd ~/inner && git add . && git commit -qm inner)
(cd ~/lib && git submodule -q add ~/inner inner && git add . && git commit -qm lib)
git submodule -q add ~/lib lib && git submodule -q update --init --recursive && git commit -qm submodule
git worktree add -q ~/linked && (cd ~/linked && git submodule -q update --init --recursive)
echo built | tee lib/inner/built ~/linked/lib/inner/built
rm -rf ~/inner ~/lib
`

func TestACopyHasItsSubmodules(t *testing.T) {
	forEachUser(t, func(t *testing.T, mode fenceMode) {
		skipAsSlow(t, "as_this_user", "without_namespaces")
		y := newYard(t, mode)
		y.shell(withSubmodules)
		for checkout, kinds := range map[string][]string{"work": eachKindOfCopy[:4], "linked": eachKindOfCopy[:2]} {
			y.Dir = filepath.Join(y.Home, checkout)
			for _, copy := range kinds {
				y.probe(copy, `cat lib/text lib/inner/text lib/inner/built; git status --short; git submodule status --recursive | grep -c '^ '
					git -C lib/inner commit -q --allow-empty -m more; git status --short`, "lib inner built 2 m lib")
			}
			if status := y.shell(`git status --short; git -C lib/inner log --format=%s`); status != "inner\n" {
				t.Errorf("the user's %s has changed: %s", checkout, status)
			}
		}
	})
}

func TestAWorktreeIsRefusedIfASubmoduleLacksItsCommit(t *testing.T) {
	t.Parallel()
	y := newYard(t, fenceMode{})
	y.shell(withSubmodules + `git update-index --cacheinfo 160000,$(git rev-parse HEAD),lib && git commit -qm unfetched`)
	if ended, _ := y.run(inCopies("w.worktree()")); !strings.Contains(fmt.Sprint(ended), "git submodule update") {
		t.Errorf("got %+v", ended)
	}
}

func TestACopyHasItsHooksAndSettings(t *testing.T) {
	forEachUser(t, func(t *testing.T, mode fenceMode) {
		y := newYard(t, mode)
		y.shell(`mkdir hooks; printf '#!/bin/sh\necho linked $(cat file)\n' >hooks/pre-commit; chmod +x hooks/pre-commit; git add .; git commit -qm hooks
			ln -sf ../../hooks/pre-commit .git/hooks/pre-commit
			printf '#!/bin/sh\necho absolute $(cat "%s/file")\n' "$PWD" >.git/hooks/commit-msg; chmod +x .git/hooks/commit-msg
			git config --global 'includeIf.gitdir:~/work/.path' .gitconfig-work
			git config --file ~/.gitconfig-work user.email work@example.test
			git config --file ~/.gitconfig-work user.name Overruled; git config user.name Local`)
		const commit = `echo copy >file; git commit -qam message; git log -1 --format='%an %ae'; `
		for _, copy := range eachKindOfCopy[:2] {
			y.probe(copy, commit+`touch "$(git rev-parse --git-path hooks)/post-commit" 2>/dev/null || true`, "linked copy absolute copy Local work@example.test")
		}
		if _, err := os.Stat(y.Dir + "/.git/hooks/post-commit"); err == nil {
			t.Error("a command in a copy has added a hook to the user's")
		}
		y.shell(`git config core.hooksPath "$PWD/hooks"`)
		for _, copy := range eachKindOfCopy[:2] {
			y.probe(copy, commit, "linked copy Local work@example.test")
		}
	})
}

func TestACopyHasItsLFSContent(t *testing.T) {
	t.Parallel()
	y := newYard(t, fenceMode{})
	y.Setenv("PATH", filepath.Dir(sandbox.Program(t, "git-lfs"))+":"+y.Getenv("PATH"))
	y.shell(`git lfs install; git lfs track '*.bin'; echo large >had.bin; echo lost >lost.bin; git add .; git commit -qm lfs
		git show HEAD:lost.bin >lost.bin; git add lost.bin; rm $(grep -rl lost .git/lfs/objects)`)
	for _, copy := range eachKindOfCopy[:3] {
		y.probe(copy, `cat had.bin; head -c 7 lost.bin; echo; git status --short`, "large version")
	}
}

// withEditableInstalls has two virtualenvs as pip leaves them: an untracked one in the project with
// a .pth file, and one outside it with the finder that setuptools writes for a flat layout.
const withEditableInstalls = `
mkdir -p src/app flat; echo 'WHOSE = "user"' | tee src/app/__init__.py flat/__init__.py
echo __pycache__ >.gitignore; git add .; git commit -qm python
for venv in .venv ~/outside; do python3 -m venv --without-pip $venv; done
echo "$PWD/src" >$(echo .venv/lib/*/site-packages)/app.pth
printf '#!%s/.venv/bin/python\nimport app; print(app.WHOSE)\n' "$PWD" >.venv/bin/app; chmod +x .venv/bin/app
packages=$(echo ~/outside/lib/*/site-packages)
echo "$PWD/src" >$packages/app.pth
echo 'import __editable___flat_finder' >$packages/flat.pth
cat >$packages/__editable___flat_finder.py <<END
import importlib.util, sys
MAPPING = {"flat": "$PWD/flat"}
class Finder:
    def find_spec(name, path=None, target=None):
        return importlib.util.spec_from_file_location(name, MAPPING[name] + "/__init__.py") if name in MAPPING else None
sys.meta_path.append(Finder)
END
`

func TestAnEditableInstallImportsTheCopy(t *testing.T) {
	const probes = `echo 'WHOSE = "the copy"' | tee src/app/__init__.py >flat/__init__.py
		git status --short .venv; app; .venv/bin/app; (. .venv/bin/activate; cd /; python -c 'import app; print(app.WHOSE)')
		cd /; ~/outside/bin/python -c 'import app, flat; print(app.WHOSE, flat.WHOSE)'`
	want := strings.TrimSpace(strings.Repeat("the copy ", 5))
	forEachUser(t, func(t *testing.T, mode fenceMode) {
		y := newYard(t, mode)
		y.shell(withEditableInstalls)
		y.Setenv("PATH", y.Dir+"/.venv/bin:"+y.Getenv("PATH"))
		y.Setenv("VIRTUAL_ENV", y.Home+"/outside")
		for _, copy := range eachKindOfCopy[:3] {
			y.probe(copy, probes, want)
		}
		y.probe("w.worktree()", probes, want, "--no-fence")
	})
}

func TestAGrantByNameStillWritesTheOriginal(t *testing.T) {
	forEachUser(t, func(t *testing.T, mode fenceMode) {
		y := newYard(t, mode)
		y.shell(`mkdir reports; printf -- '- run: echo agent >%s/reports/agent\n' "$PWD" >script.yaml`)
		flow := fmt.Sprintf(`flow(lambda ctx: ctx.agents.worker.turn("go", env = ctx.workspace.worktree()).text, agents = {"worker": agent(write = [%q])})`, y.Dir+"/reports")
		ended, notices := y.run(flow, "-a", "scripted/"+y.Dir+"/script.yaml")
		if report, _ := os.ReadFile(y.Dir + "/reports/agent"); string(report) != "agent\n" {
			t.Errorf("the report is %q after %+v\n%s", report, ended, notices)
		}
	})
}

const warmCopiesFlow = `
def main(ctx):
    ctx.workspace.exec("echo built >~/.cache/pip/new", check = True)
    one, other = ctx.workspace.worktree(), ctx.workspace.worktree()
    one.exec("echo one >>~/.cache/pip/new", check = True)
    return "|".join([" ".join(env.exec("cat ~/.cache/pip/*").stdout.split()) for env in [one, other, ctx.workspace]])

flow(main)
`

func TestACopyBeginsWithTheCachesOfItsOriginal(t *testing.T) {
	t.Parallel()
	y := newYard(t, fenceMode{})
	y.shell(`mkdir -p ~/.cache/pip; echo user >~/.cache/pip/warm`)
	if ended, notices := y.run(warmCopiesFlow); ended.Value != "built one user|built user|built user" {
		t.Errorf("got %+v\n%s", ended, notices)
	}
}

const unfencedLaterFlow = `
def main(ctx):
    tree = ctx.workspace.worktree()
    tree.exec("echo copy | tee file >deps/lib/kept; rm deps/lib/doomed", check = True)
    halt("for now")
    return " ".join(tree.exec("cat deps/lib/*; deps/tool; ls deps/many | wc -l").stdout.split())

flow(main)
`

func TestACopyIsWholeAfterAResume(t *testing.T) {
	t.Parallel()
	for _, flags := range [][]string{{"--resume"}, {"--resume", "--no-fence"}} {
		y := newYard(t, fenceMode{})
		y.shell(withIgnoredFiles)
		y.run(unfencedLaterFlow)
		ran := y.Run(append([]string{"exec", "--json"}, flags...)...)
		if ended := endingOf(t, ran); ended.Value != "copy copy 1600" {
			t.Errorf("%s: got %+v\n%s", flags, ended, ran.Stderr)
		}
	}
}

func TestACloneWithoutARecordIsTakenAsItIsFound(t *testing.T) {
	t.Parallel()
	y := newYard(t, fenceMode{})
	y.shell(withIgnoredFiles)
	y.run(`flow(lambda ctx: ctx.workspace.clone(id = "kept").exec("echo earlier >file") and fail("so that it stays"))`, "--no-fence")
	y.shell(`rm -r ~/.hmz/envs/copies; cp deps/tool ~/.hmz/envs/*/clones/kept-*/deps`) // as the first release left it
	y.probe(`w.clone(id = "kept")`, `deps/tool; ls deps/many | wc -l`, "earlier 1600")
}

func TestAFolderThatCannotBeLayeredIsCopied(t *testing.T) {
	t.Parallel()
	y := newYard(t, fenceMode{})
	y.shell(withIgnoredFiles)
	// overlayfs needs a copy and its side folder on one file system.
	elsewhere, err := os.MkdirTemp("/dev/shm", "t")
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(elsewhere) })
	y.probe(fmt.Sprintf("w.worktree(dir = %q)", elsewhere+"/tree"), `echo copy >file; deps/tool; mv deps moved; ls moved/many | wc -l`, "copy 1600")
}

func TestAWorktreeInsideItsOriginal(t *testing.T) {
	forEachUser(t, func(t *testing.T, mode fenceMode) {
		y := newYard(t, mode)
		y.shell(withIgnoredFiles)
		y.probe(`w.worktree(dir = "cache/tree")`, `echo copy >file; deps/tool; ls cache; git commit -qam done; git log -1 --format=%s`, "copy small done")
	})
}

const sparedRefsFlow = `
WORK = """exec 2>/dev/null
git stash; git stash pop; git branch -D mine; git tag new; git update-ref refs/heads/main HEAD~
echo agent >spare; git commit -qam own; git log -1 --format=%s; git status --short
git checkout -q mine; git commit -q --allow-empty -m broken; cat file"""

def main(ctx):
    tree = ctx.workspace.worktree(refs = "read")
    return " ".join(ctx.agents.worker.turn("RUN<<%s>>" % WORK, env = tree).text.split()[-2:])

flow(main, agents = {"worker": agent()})
`

func TestAnAgentCannotChangeRefsThatItMayOnlyRead(t *testing.T) {
	forEachUser(t, func(t *testing.T, mode fenceMode) {
		y := newYard(t, mode)
		y.shell(`git commit -q --allow-empty -m second; git branch mine; echo stashed >file; git stash -q`)
		const refs = `git for-each-ref; git stash list`
		before := y.shell(refs)
		if ended, notices := y.run(sparedRefsFlow, "-a", "scripted"); ended.Value != "own text" {
			t.Errorf("got %+v\n%s", ended, notices)
		}
		if after := y.shell(refs); after != before {
			t.Errorf("the refs were\n%s\nand are\n%s", before, after)
		}
	})
}

func TestASubfolderOfACopyWritesTheIgnoredFoldersAboveIt(t *testing.T) {
	forEachUser(t, func(t *testing.T, mode fenceMode) {
		y := newYard(t, mode)
		y.shell(`mkdir sub; touch sub/file` + withIgnoredFiles)
		y.Dir += "/sub"
		for _, copy := range eachKindOfCopy[:2] {
			y.probe(copy, `echo copy | tee ../deps/lib/kept ../cache/new; cat ../deps/lib/kept; tee ../file </dev/null 2>/dev/null || echo read-only`, "copy copy read-only")
		}
	})
}
