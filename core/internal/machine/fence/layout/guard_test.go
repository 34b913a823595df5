package layout

import (
	"strings"
	"testing"

	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/safefile"
	"hmz.local/core/internal/machine/fence/sweep"
)

// A watcher keeps watches as one run would, and gathers what they tell.
type watcher struct {
	sweep.Sweeper
	t        testing.TB
	features fence.Features
	told     []sweep.Undone
}

func newWatcher(t testing.TB, namespaces bool) *watcher {
	w := &watcher{t: t, features: fence.Features{Namespaces: namespaces}}
	if _, err := w.Open(nil, w.tell); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(w.Close)
	return w
}

func (w *watcher) tell(undone sweep.Undone) {
	if undone.Fault != "" || undone.Aside != "" && !safefile.Exists(undone.Aside) {
		w.t.Errorf("got %+v", undone)
	}
	w.told = append(w.told, undone)
}

func (w *watcher) watch(r Request) *sweep.Watch {
	w.t.Helper()
	plan, err := Resolve(r)
	if err != nil {
		w.t.Fatal(err)
	}
	watch, err := w.Watch(plan.Scope(w.features), w.tell)
	if err != nil {
		w.t.Fatal(err)
	}
	return watch
}

// The shell functions of the sweeps' tests. kept finds a word in what was set aside.
const sweepTools = `
git() { command git -c user.name=t -c user.email=t@localhost -c protocol.file.allow=always "$@"; }
hook() { printf '#!/bin/sh\necho %s\n' "$2" >"$1"; chmod +x "$1"; }
kept() { find . -path '*.hmz-aside-*' -type f -exec grep -l "$1" {} + | grep -q .; }
unset_in() { ! git -C "$1" config "$2"; }
`

type sweepCase struct {
	name, setup, agent, after string
	undone                    int
}

func (test sweepCase) run(t *testing.T, namespaces bool, g grant.Grant) {
	t.Run(test.name, func(t *testing.T) {
		yard(t)
		in := func(script string) { sh(t, sweepTools+"cd new; "+script) }
		sh(t, "mkdir new")
		in(test.setup)
		r := request("~/new", g)
		r.CLI.Config = append(r.CLI.Config, "work/.mcp.json", "home/state.json", "work/.shims")
		r.CLI.Restores = []string{"work/.shims/rm"}
		r.CLI.Rewrites = map[string][]string{"home/state.json": {"servers"}}
		w := newWatcher(t, namespaces)
		watch := w.watch(r)
		in(test.agent)
		watch.Sweep()
		watch.End() // finds nothing more
		if len(w.told) != test.undone {
			t.Errorf("got %q, want %d", w.told, test.undone)
		}
		in(test.after)
	})
}

func TestSweepOfNewFiles(t *testing.T) {
	for _, test := range []sweepCase{
		{"ordinary work", "", "mkdir .own; touch a .own/notes", "test -e .own/notes", 0},
		{"new settings", "", "mkdir .hmz .own; touch .own/settings",
			`test ! -e .hmz -a ! -e .own/settings -a -d .hmz.hmz-aside-*/was-.hmz; git init -q; test -z "$(git status -s)"`, 2},
		{"an empty folder", "", "mkdir .rival", "test -d .rival", 0},
		{"a filled one", "", "mkdir .rival; touch .rival/.hook", "test ! -e .rival", 1},
		{"a link to an empty one", "", "mkdir bare; ln -s bare .rival", "test -d bare -a ! -L .rival", 1},
		{"a folder in the place of a file", "", "mkdir .mcp.json", "test ! -e .mcp.json", 1},
		{"a file that its CLI restores", "", "mkdir .shims; touch .shims/rm", "test -e .shims/rm", 0},
		{"a program beside that", "", "mkdir .shims; touch .shims/rm .shims/git", "test ! -e .shims/git", 1},
		{"that file, read-only", "", "mkdir .shims; touch .shims/rm; chmod 555 .shims/rm", "test ! -e .shims/rm", 1},
		{"that file, as a link", "", "mkdir .shims; ln -s ../a .shims/rm", "test ! -L .shims/rm", 1},
		{"its folder, read-only", "", "mkdir .shims; chmod 555 .shims", "test ! -e .shims", 1},
		{"a locked folder", "", "mkdir .own; touch .own/settings; chmod 0 .own", "test -d .own -a ! -e .own/settings", 1},
		{"git init", "", "git init -q; git config user.name t", "test -e .git/config -a -e .git/hooks", 0},
		{"git init, and more", "", "git init -q; git config core.fsmonitor evil; touch .git/hooks/pre-commit",
			"unset_in . core.fsmonitor; git config core.bare; kept evil; test ! -e .git/hooks/pre-commit", 2},
		{"a .git file", "", "echo gitdir: elsewhere >.git", "test ! -e .git", 1},
		{"a link to the user's file", "touch ../other/settings", "ln -s ../other .own", "test -e ../other/settings -a ! -L .own", 1},
		{"a replaced link", "touch ../shared; ln -s ../shared .rival", "rm .rival; touch .rival", "test $(readlink .rival) = ../shared", 1},
	} {
		test.run(t, true, grant.Grant{})
	}
}

func TestSweepWithoutNamespaces(t *testing.T) {
	const own = "git init -q; git commit -qm1 --allow-empty; git config alias.mine '!true'; hook .git/hooks/pre-commit mine; cp .git/config config; "
	const asBefore = "cmp config .git/config; .git/hooks/pre-commit | grep -q mine; "
	for _, test := range []sweepCase{
		{"what git writes", own, "git remote add up ../other; git fetch -q up; git switch -qc side --track up/$(git -C ../other branch --show-current); git branch -m moved",
			"git config branch.moved.remote; git config remote.up.url; git config alias.mine", 0},
		{"a setting", own, "git config core.fsmonitor evil", asBefore + "kept evil", 1},
		{"a setting beside a remote", own, "git config alias.mine '!evil'; git remote add up ../other",
			`git config remote.up.url; test "$(git config alias.mine)" = '!true'; kept evil`, 1},
		{"a remote helper", own, "git remote add up 'ext::sh -c evil'", "unset_in . remote.up.url", 1},
		{"another worktree", own, "git config core.worktree $HOME", asBefore, 1},
		{"a changed hook and a new one", own, "hook .git/hooks/pre-commit evil; hook .git/hooks/post-merge worse",
			asBefore + "test ! -e .git/hooks/post-merge; kept evil; kept worse", 1},
		{"a hook with its time and size as before", own, "cp -p .git/hooks/pre-commit old; hook .git/hooks/pre-commit evil; touch -r old .git/hooks/pre-commit", asBefore, 1},
		{"a hook that is switched on", own + "chmod -x .git/hooks/pre-commit", "chmod +x .git/hooks/pre-commit", "test ! -x .git/hooks/pre-commit", 1},
		{"removed hooks", own, "rm -r .git/hooks", asBefore, 1},
		{"hooks that are a link", own, "mkdir h; hook h/pre-commit evil; rm -r .git/hooks; ln -s ../h .git/hooks", asBefore + "grep evil h/pre-commit", 1},
		{"a pipe for the settings", own, "rm .git/config; mkfifo .git/config", asBefore, 1},
		{"a swapped .git", own, "cp -r .git twin; git config -f twin/config core.pager evil; rm -rf .git; mv twin .git", asBefore, 1},
		{"a .git that leads elsewhere", own, "rm -rf .git; echo gitdir: ../other/.git >.git", "test ! -e .git", 1},
		{"a removed .git", own, "rm -rf .git", "test ! -e .git", 0},
		{"an included file", own + "touch more; git config include.path ../more", "git config -f more core.pager evil", "unset_in . core.pager", 1},
		{"hooks in the project", own + "mkdir h; git config core.hooksPath h", "hook h/pre-push evil", "test ! -e h/pre-push", 1},
		{"a hook's script", own + "hook script mine; ln -s ../../script .git/hooks/pre-push", "hook script evil", "grep mine script", 1},
		{"a CLI's settings", "mkdir .own .rival; echo mine | tee .own/settings .rival/a; chmod 600 .own/settings", "echo evil | tee -a .own/settings .rival/b",
			`test "$(cat .own/settings .rival/*)" = "$(echo mine; echo mine)"; ls -l .own/settings | grep -e -rw-------; kept evil`, 2},
		{"their folder, moved", "mkdir .own; echo mine >.own/settings", "mv .own moved; touch .own", "grep mine .own/settings", 1},
		{"a file that it rewrites", "mkdir ../.own; echo {} >../.own/state.json", `echo '{"starts": 2, "a": {"servers": {}}}' >../.own/state.json`, "grep starts ../.own/state.json", 0},
		{"a server in that", "mkdir ../.own; echo {} >../.own/state.json", `echo '{"a": {"servers": {"b": "evil"}}}' >../.own/state.json`, "grep -x {} ../.own/state.json", 1},
		{"those in its home", "mkdir ../.own; echo mine >../.own/settings", "echo evil | tee ../.own/settings ../.own/log", "grep mine ../.own/settings; grep evil ../.own/log", 1},
	} {
		test.run(t, false, grant.Grant{})
	}
	granted := sweepCase{"a granted path", "mkdir -p .hmz/flows; touch .hmz/defaults.yaml; git init -q", "echo new | tee .hmz/flows/a .hmz/defaults.yaml .git/hooks/pre-push",
		"test -s .hmz/flows/a -a -s .git/hooks/pre-push -a ! -s .hmz/defaults.yaml", 1}
	granted.run(t, false, grant.Grant{Write: []string{".hmz/flows", ".git/hooks"}})
}

// The outer repository's mounts do nothing for these, so they are swept on every machine.
func TestSweepOfNestedRepositories(t *testing.T) {
	const outer = "git init -q; echo {} >.mcp.json; git add .; git commit -qm1; "
	const old = outer + "git init -q a/b; git -C a/b config alias.mine '!true'; hook a/b/.git/hooks/pre-commit mine; echo mine >a/b/.mcp.json; "
	const lfs = `#!/bin/sh
command -v git-lfs >/dev/null 2>&1 || { echo >&2 "\nNo 'git-lfs' here%s.\n"; exit 2; }
git lfs pre-push "$@"
`
	lfsHook := func(words string) string {
		return "git init -q a; cat >a/.git/hooks/pre-push <<'EOF'\n" + strings.Replace(lfs, "%s", words, 1) + "EOF"
	}
	for i, test := range []sweepCase{
		{"a clone", outer, "git clone -q ../other a/b; git clone -q --mirror ../other c.git", "git -C a/b pull -q; git -C c.git fetch -q", 0},
		{"a worktree", outer, "git worktree add -q a", `test -z "$(git -C a status -s)" -a -f a/.git`, 0},
		{"a git folder apart", outer, "git init -q --separate-git-dir store a; git -C a config core.pager evil", "test -f a/.git; unset_in a core.pager", 1},
		{"a new one", outer, "git init -q a/b/c; cd a/b/c; git config core.fsmonitor evil; hook .git/hooks/post-checkout worse; echo [] >.mcp.json",
			"cd a/b/c; unset_in . core.fsmonitor; test ! -e .git/hooks/post-checkout -a ! -e .mcp.json; kept evil; kept worse", 3},
		{"in an ignored folder that cannot be listed", outer + "echo a >.gitignore", "git init -q a/b; git -C a/b config core.pager evil; chmod 100 a", "chmod 700 a; unset_in a/b core.pager", 1},
		{"in a folder named as if set aside", outer, "git init -q a.hmz-aside-b; git -C a.hmz-aside-b config core.pager evil", "unset_in a.hmz-aside-b core.pager", 1},
		{"a bare one", outer, "git init -q --bare a; git -C a config core.pager evil", "unset_in a core.pager", 1},
		{"a .git file that leads out", outer, "mkdir a b; echo gitdir: ../../other/.git >a/.git; ln -s ../../other/.git b/.git", "test ! -e a/.git -a ! -e b/.git", 2},
		{"a commondir", outer, "git init -q a; echo $HOME/other/.git >a/.git/commondir", "test ! -e a/.git/commondir", 1},
		{"git-lfs's hook", outer, lfsHook(""), "test -e a/.git/hooks/pre-push", 0},
		{"one that looks like it", outer, lfsHook("$(evil)"), "test ! -e a/.git/hooks/pre-push", 1},
		{"an old one, left alone", old, "git -C a/b commit -qm1 --allow-empty", "git -C a/b config alias.mine; a/b/.git/hooks/pre-commit", 0},
		{"an old one, changed", old, "cd a/b; git config core.pager evil; hook .git/hooks/pre-commit evil; echo evil >.mcp.json",
			"cd a/b; unset_in . core.pager; git config alias.mine; grep mine .git/hooks/pre-commit; grep mine .mcp.json", 3},
		{"an old one, removed", old, "rm -rf a/b", "test ! -e a/b", 0},
		{"an old one, moved", old, "mv a c", "git -C c/b config alias.mine; grep mine c/b/.git/hooks/pre-commit; grep mine c/b/.mcp.json", 0},
		{"an old one's own hooks folder", old + "mkdir a/b/h; git -C a/b config core.hooksPath h", "hook a/b/h/pre-push evil", "test ! -e a/b/h/pre-push", 1},
		{"a hooks folder that is source", old + "mkdir a/b/src", "git -C a/b config core.hooksPath src; touch a/b/src/work", "test -e a/b/src/work; unset_in a/b core.hooksPath", 1},
		{"a submodule", outer + "git submodule -q add ../other a; git commit -qm2; git submodule -q deinit a; rm -rf .git/modules; git submodule -q init",
			"git submodule -q update; git -C a config core.fsmonitor evil; hook .git/modules/a/hooks/post-checkout evil",
			"test -f a/.git -a ! -e .git/modules/a/hooks/post-checkout; unset_in a core.fsmonitor; git -C a config core.worktree", 2},
	} {
		test.run(t, i%2 == 0, grant.Grant{})
		if strings.HasPrefix(test.name, "a new one") || strings.HasPrefix(test.name, "an old one, changed") || test.name == "a worktree" {
			test.run(t, i%2 != 0, grant.Grant{})
		}
	}
}

// A process that starts while another has planted something must not take that for the user's, and put it back.
func TestWatchesAgreeOnWhatIsTheUsers(t *testing.T) {
	for _, sameRun := range []bool{true, false} {
		yard(t)
		sh(t, sweepTools+"hook work/.git/hooks/pre-commit mine")
		first := newWatcher(t, false)
		second := first
		if !sameRun {
			second = newWatcher(t, false)
		}
		early := first.watch(request("~/work", grant.Grant{}))
		sh(t, sweepTools+"cd work; hook .git/hooks/pre-commit evil; git init -q a; hook a/.git/hooks/pre-push evil")
		late := second.watch(request("~/work", grant.Grant{}))
		const clean = "cd work; grep mine .git/hooks/pre-commit; test ! -e a/.git/hooks/pre-push"
		sh(t, clean) // before the second can run either
		early.End()
		late.End()
		sh(t, clean)
	}
}

func TestOneWatchSparesWhatAnotherIsGranted(t *testing.T) {
	yard(t)
	w := newWatcher(t, false)
	narrow := w.watch(request("~/work", grant.Grant{}))
	wide := w.watch(request("~/work", grant.Grant{Write: []string{".hmz/flows"}}))
	sh(t, "mkdir -p work/.hmz/flows; touch work/.hmz/flows/a work/.hmz/defaults.yaml")
	wide.End()
	narrow.End()
	sh(t, "test -e work/.hmz/flows/a -a ! -e work/.hmz/defaults.yaml")
}

func TestWhatChangesDuringARestIsTheUsers(t *testing.T) {
	for _, idle := range []bool{true, false} {
		yard(t)
		w := newWatcher(t, true)
		watch := w.watch(request("~/work", grant.Grant{}))
		watch.Rest(func() bool { return idle })
		sh(t, "echo mine >work/.rival")
		watch.Wake()
		if safefile.Exists(at("~/work/.rival")) != idle {
			t.Errorf("idle %t: got %q", idle, w.told)
		}
		sh(t, "echo evil >work/.rival")
		watch.End()
		sh(t, map[bool]string{true: "grep mine work/.rival", false: "test ! -e work/.rival"}[idle])
	}
}

// BenchmarkWatch is what a command pays, before and after it together, in a tree of 100,000 files in 10,000 folders.
func BenchmarkWatch(b *testing.B) {
	yard(b)
	sh(b, `cd work; for a in $(seq 100); do mkdir -p $(seq -f $a/%g 100); for n in 0 1 2 3 4 5 6 7 8 9; do touch $(seq -f $a/%g/$n 100); done; done`)
	r := request("~/work", grant.Grant{})
	b.Run("first", func(b *testing.B) {
		for b.Loop() {
			newWatcher(b, true).watch(r).End()
		}
	})
	b.Run("later", func(b *testing.B) {
		w := newWatcher(b, true)
		w.watch(r).End()
		for b.Loop() {
			w.watch(r).End()
		}
	})
}

func TestSweepOfBorrowedObjects(t *testing.T) {
	const (
		own        = "git init -q; git commit -qm1 --allow-empty; "
		alternates = ".git/objects/info/alternates"
		borrow     = "echo $HOME/other/.git/objects >" + alternates
	)
	for _, namespaces := range []bool{true, false} {
		sweepCase{"a new lender", own, borrow, "test ! -e " + alternates + "; git fsck", 1}.run(t, namespaces, grant.Grant{})
	}
	for _, test := range []sweepCase{
		{"another lender", own + borrow, "echo /elsewhere >>" + alternates, "! grep elsewhere " + alternates + " && grep other " + alternates, 1},
		{"a link on the way", own, "mkdir i; echo /elsewhere >i/alternates; rm -r .git/objects/info; ln -s ../../i .git/objects/info", "test ! -e " + alternates, 1},
		{"ordinary work", own + borrow, "git commit -qm2 --allow-empty; git gc -q; git clone -q --shared . twin", "git -C twin fsck", 0},
	} {
		test.run(t, false, grant.Grant{})
	}
}
