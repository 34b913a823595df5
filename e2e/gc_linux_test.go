package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// A heap is a repository with one commit, in which runs leave things.
type heap struct {
	deck
	t *testing.T
}

type litter struct{ Kind, Path, Ref, State, Reason string }

func newHeap(t *testing.T) heap {
	h := heap{newDeck(t), t}
	h.Write(".gitconfig", "[user]\nname = Test\nemail = test@localhost\n")
	h.Write("a", "one\n")
	h.Write(".gitignore", "built\n")
	h.sh(`mv .gitconfig ~ && git add a .gitignore && git commit -qm one`)
	return h
}

func (h heap) sh(script string, args ...string) string {
	h.t.Helper()
	done := h.Wait(h.Exec("sh", append([]string{"-ec", script, "sh"}, args...)...))
	if done.Code != 0 {
		h.t.Fatalf("%s: %s", script, done.Stderr)
	}
	return strings.TrimSpace(done.Stdout)
}

// run takes a flow to its end, with w as its workspace and work(env, script) as a turn there.
func (h heap) run(code int, body string) {
	h.t.Helper()
	h.Write(".hmz/flows/litter.star", `def main(ctx):
    w = ctx.workspace
    work = lambda env, script: ctx.agents.agent.turn("RUN<<%s>>" % script, env = env)
    `+strings.ReplaceAll(strings.TrimSpace(body), "\n", "\n    ")+"\n\nflow(main, agents = {\"agent\": agent()})\n")
	h.hmz(code, "", "exec", "-f", "litter", "-a", "scripted")
}

func (h heap) gc(args ...string) (all []litter) {
	h.t.Helper()
	done := h.Run(append([]string{"gc", "--json"}, args...)...)
	if err := json.Unmarshal([]byte(done.Stdout), &all); err != nil || done.Code != 0 || done.Stderr != "" {
		h.t.Fatalf("hmz gc %v: %+v", args, done)
	}
	return all
}

// expect finds, for each key, the items whose kind, path or ref has it. Each one's
// "state: reason" must have the value, and only one that was removed may be gone.
func (h heap) expect(all []litter, wanted map[string]string) {
	h.t.Helper()
	for key, want := range wanted {
		found := false
		for _, l := range all {
			if !strings.Contains(l.Kind+":"+l.Path+" "+l.Ref, key) {
				continue
			}
			_, err := os.Lstat(filepath.Join(l.Path, l.Ref))
			if found = true; !strings.Contains(l.State+": "+l.Reason, want) || (err != nil) != (l.State == "removed") {
				h.t.Errorf("%s: got %+v (%v), want %q", key, l, err, want)
			}
		}
		if !found {
			h.t.Errorf("no item has %q: %+v", key, all)
		}
	}
}

var everything = []string{"--remove", "--older-than", "0"}

func TestGCKeepsWorkThatExistsNowhereElse(t *testing.T) {
	t.Parallel()
	h := newHeap(t)
	h.sh(`for name in clean edited committed hidden aside ignored logged; do git branch $name; done; echo mine >inherited`)
	h.run(1, `
work(w.worktree(ref = "clean"), "mkdir -p built/ro; touch built/ro/f built/CACHEDIR.TAG; chmod 555 built/ro; ln -s %s built/out" % w.workdir)
work(w.worktree(ref = "edited"), "echo two >a")
work(w.worktree(ref = "committed"), "git commit -q --allow-empty -m two")
work(w.worktree(ref = "hidden"), "git update-index --assume-unchanged a; echo two >a")
work(w.worktree(ref = "ignored"), "echo results >built")
work(w.worktree(ref = "logged"), "git commit -q --allow-empty -m logged; git reset -q HEAD~")
applied = w.clone(id = "applied")
work(applied, "echo new >b")
w.apply(applied)
work(w.clone(id = "stashed"), "echo two >a; git stash -q")
work(w.clone(id = "nested"), "git init -q built; git -C built commit -q --allow-empty -m inner")
work(w.clone(id = "parent").worktree(), "echo new >c")
w.scratch(id = "plain").write("__pycache__/f", "x")
w.scratch(id = "notes").write("note", "x")
work(w.scratch(id = "repo"), "git init -q")
w.worktree(ref = "aside").exec("mkdir .hmz; touch .hmz/flow.star")
w.snapshot("plain")
w.write("draft", "precious")
w.snapshot("draft")
w.write("draft", "passing")
w.snapshot("passing")
work(w, "git add draft; git commit -qm passing; git rm -q draft; git commit -qm gone; git branch later")
work(w, "git commit -q --allow-empty -m doomed")
w.snapshot("orphan")
w.rewind("plain")
fail("so that the clones stay")`)

	h.expect(h.gc("--remove", "--older-than", "1h"), map[string]string{"": "recent"})
	needed := "kept: a resume of"
	h.expect(h.gc(append(everything, "--only", "Worktrees,clones", "--only", "scratch,snapshots")...),
		map[string]string{"worktrees:": needed, "clones:": needed, "scratch:": needed, "hmz/snapshots/": needed})
	wanted := map[string]string{
		"epics:": "removed", "worktrees/clean-": "removed", "clones/applied-": "removed", "scratch/plain-": "removed", "snapshots/plain": "removed",
		"worktrees/edited-": `kept: the change to "a"`, "worktrees/hidden-": `kept: the change to "a"`, "worktrees/head-": `kept: the change to "c"`,
		"worktrees/committed-": "kept: it has commits", "clones/stashed-": "kept: it has commits", "clones/nested-": `kept: in "built", it has commits`,
		"worktrees/ignored-": `kept: the change to "built"`, "worktrees/logged-": "kept: it has commits", "scratch/notes-": `kept: it may have the only copy of "note"`,
		"hmz/rewound/":   "kept: it has commits",
		"clones/parent-": "kept: it is the repository of", "scratch/repo-": "kept: it holds a git", "snapshots/orphan": "kept: it has commits",
		"snapshots/draft": `kept: it has the only copy of an uncommitted "draft"`, "snapshots/passing": "removed", "worktrees/aside-": "kept: the fence set",
	}
	preview := map[string]string{}
	for key, want := range wanted {
		preview[key] = strings.Replace(want, "removed", "removable", 1)
	}
	h.expect(h.gc(), preview)
	h.hmz(0, "unfinished: without this", "gc", "--older-than", "0", "--only", "epics")
	h.expect(h.gc(everything...), wanted)
	if listed := h.sh(`git worktree list; git fsck; cat inherited b; find ~/.hmz -name ".gc-*"`); strings.Contains(listed, "clean-") || !strings.HasSuffix(listed, "mine\nnew") {
		t.Errorf("after gc:\n%s", listed)
	}
	h.hmz(0, "it holds a git repository", "gc", "--only", "scratch")
}

func TestGCRunsNothingThatAnAgentWrote(t *testing.T) {
	t.Parallel()
	h := newHeap(t)
	h.run(1, "w.clone(id = \"armed\")\nw.snapshot(\"s\")\nfail(\"stop\")")
	// The mark goes where even a fenced git may write.
	h.sh(`for repo in ~/.hmz/envs/*/clones/armed-*/ "$PWD"; do
		cd "$repo"
		printf '#!/bin/sh\ntouch "%s/.git/ran"; cat\n' "$PWD" >.git/trap
		chmod +x .git/trap
		for hook in reference-transaction post-index-change; do cp .git/trap .git/hooks/$hook; done
		for key in core.fsmonitor filter.a=b.clean filter.c.process; do git config $key "$PWD/.git/trap"; done
		git config filter.c.required true
		printf 'a filter=a=b\n.gitignore filter=c\n' >.git/info/attributes
		touch -d 2001-01-01 a .gitignore
	done`)
	h.expect(h.gc("--only", "epics,clones"), map[string]string{"armed": "removable"})
	h.sh(`! ls ~/.hmz/envs/*/clones/armed-*/.git/ran`)
	h.expect(h.gc(everything...), map[string]string{"armed": "removed", "snapshots/s": "removed"})
	h.sh(`test ! -e .git/ran; git update-ref refs/control HEAD </dev/null; test -e .git/ran`)
}

func TestGCLeavesLiveAndResumableRuns(t *testing.T) {
	t.Parallel()
	h := newHeap(t)
	h.run(0, `w.snapshot("old")`)
	h.flow("waits", `s = ctx.agents.worker.session()`, `s.turn("SAY<<first>>")`, `tree = ctx.workspace.worktree()`, `ctx.workspace.read("go-on")`,
		`ctx.human.ask("Done?")`, `return tree.read("a") + s.turn("HISTORY<<>>").text`)
	h.hmz(1, "go-on", "exec", "-f", "waits", "-a", "scripted")
	first := h.sh(`ls -d ~/.hmz/epics/*/* | tail -1`)
	h.sh(`touch go-on; find ~/.hmz -exec touch -h -d '40 days ago' {} +`)

	// A resume that is still reading the epic holds its journal.
	journal, err := os.Open(filepath.Join(first, "resume.jsonl"))
	must(t, err)
	must(t, syscall.Flock(int(journal.Fd()), syscall.LOCK_EX))
	h.expect(h.gc("--remove", "--older-than", "30d"), map[string]string{first: "kept: " + filepath.Base(first) + " is being resumed", "worktrees:": "kept: a resume"})
	journal.Close()

	second := strings.TrimSpace(h.hmz(0, "", "exec", "--detach", "--resume"))
	h.asks(second)
	h.expect(h.gc(everything...), map[string]string{"epics:": "is live", "worktrees:": "kept: the live run", "snapshots/old": "may use it"})
	h.hmz(0, "", "epic", "answer", second, "yes")
	h.wantValue(second, "one\nSAY<<first>>")
	waitUntil(t, "the run has gone", func() bool { return len(h.pids("host")) == 0 })
	h.expect(h.gc("--remove", "--older-than", "30d"), map[string]string{first: "kept: the newer epic", second: "recent", "worktrees:": "removed"})
	h.expect(h.gc(everything...), map[string]string{first: "removed", second: "removed", "snapshots/old": "removed"})
}

func TestGCFinishesAfterAKillAndFollowsNoLink(t *testing.T) {
	t.Parallel()
	h := newHeap(t)
	h.run(0, "w.worktree()\nw.worktree(dir = \"mine\")")
	h.Write("outside/clones/x/precious", "")
	// A kill just after the rename leaves a worktree in the trash, and git's record of it.
	h.sh(`cd ~/.hmz
		mkdir -p envs/.gc-forged envs/verify/v envs/f/clones/c.part.1 envs/f/scratch envs/mirrors/anchored/unsent envs/mirrors/gone-00/f/worktrees/w "$2/pinned/u" "$2/skills/s"
		mv envs/*/worktrees/head-* envs/.gc-killed
		cp "$1/mine/.git" envs/.gc-forged
		touch envs/mirrors/anchored/unsent/edit
		mkdir "$2/pinned/u/new" "$2/pinned/u/stale"; touch -d 2001-01-01 "$2/pinned/u/stale"
		for link in envs/linked envs/f/scratch/linked envs/f/worktrees epics/linked envs/mirrors/linked envs/.gc-linked "$2/pinned/linked"; do ln -s "$1/outside" "$link"; done`,
		h.Dir, h.machine(""))
	h.expect(h.gc(everything...), map[string]string{
		"c.part.1": "removed", "verify/v": "removed", "epics/linked/clones": "kept: it lies behind", "u/stale": "removed", "skills/s": "removed", "u/new": "kept: it was used",
		"anchored/unsent": `kept: "edit"`, "gone-00": "kept: it holds a container's work",
	})
	if got := h.sh(`ls outside/clones/x; ls .git/worktrees; cd ~/.hmz/envs; ls -d .gc-*`); got != "precious\nmine\n.gc-linked" {
		t.Errorf("what is left is %q", got)
	}
}

func TestGCHeedsRunsThatAreHardToSee(t *testing.T) {
	t.Parallel()
	h := newHeap(t)
	// The big folders have been moved to another disk.
	h.sh(`mkdir -p ~/.hmz; for name in epics envs; do mkdir ~/far-$name; ln -s ~/far-$name ~/.hmz/$name; done`)
	h.run(1, "w.worktree()\nw.snapshot(\"s\")\nfail(\"stop\")")
	needed := map[string]string{"worktrees:": "kept: a resume", "snapshots/s": "kept: a resume"}
	h.expect(h.gc(append(everything, "--only", "worktrees,snapshots")...), needed)

	h.sh(`cd ~/far-epics/*/*; mv epic.jsonl whole; echo torn >epic.jsonl`)
	needed["epics:"] = "is damaged"
	h.expect(h.gc(everything...), needed)

	h.sh(`cd ~/far-epics/*/*; mv whole epic.jsonl; printf $2 >"$1"`, h.machine(".anchor.guest.lock"), fmt.Sprint(os.Getpid()))
	h.expect(h.gc(everything...), map[string]string{"epics:": "removed", "worktrees:": "of another machine", "snapshots/s": "of another machine"})
	h.sh(`rm "$1"`, h.machine(".anchor.guest.lock"))
	h.expect(h.gc(everything...), map[string]string{"worktrees:": "removed", "snapshots/s": "removed"})
	h.sh(`test ! -e .git/worktrees/head-*`)
}

func TestGCRefusesBadInput(t *testing.T) {
	t.Parallel()
	d := newDeck(t)
	d.hmz(2, "needs an age", "gc", "--remove")
	d.hmz(2, `"epics"`, "gc", "--only", "epic")
	for _, age := range []string{"30", "6m", "-1d", "", "999999w"} {
		d.hmz(2, "--older-than", "gc", "--remove", fmt.Sprint("--older-than=", age))
	}
	d.hmz(0, "[]", "gc", "--json")
}
