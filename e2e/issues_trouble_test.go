package e2e

import (
	"cmp"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"hmz.local/e2e/internal/rig"
)

const troubledAgents = `
- when: You are reviewing
  say: '{"done": true, "notes": "approved"}'
- when: Add a line.
  run: echo second >> work.txt
  say: Added.
- run: echo first > work.txt
  say: Written.
`

// newTroubledBoard returns a project whose agents write one file, and the arguments that start the flow.
func newTroubledBoard(t *testing.T) (*issueBoard, []string) {
	t.Parallel()
	p := rig.New(t)
	script := filepath.Join(p.Home, "agents.yaml")
	must(t, os.WriteFile(script, []byte(troubledAgents), 0o644))
	return newIssueBoard(t, p), []string{"-f", "issues", "-a", "scripted/" + script, "-p", "poll=0.1,ci_start=0"}
}

// onRequest calls act once, before Gitea gets the nth request whose path has that ending.
func (b *issueBoard) onRequest(nth int, ending string, act func()) {
	var mu sync.Mutex
	b.setInterceptor(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasSuffix(r.URL.Path, ending) {
			mu.Lock()
			nth--
			if nth == 0 {
				act()
			}
			mu.Unlock()
		}
		next.ServeHTTP(w, r)
	})
}

// wantKept checks that a row names its cause, and a local branch with the work.
func (b *issueBoard) wantKept(row issueRow, cause, work string) {
	b.t.Helper()
	if !strings.Contains(row.Note, cause) || row.Branch == "" || b.git(b.p, "show", row.Branch+":work.txt") != work {
		b.t.Errorf("the row is %+v, want %q and a branch with the work", row, cause)
	}
}

func TestIssuesThatAreWithdrawnOrEdited(t *testing.T) {
	b, start := newTroubledBoard(t)
	unlabelled := b.file(b.Writer, b.Writer, "Write it", "Please.")
	edited := b.file(b.Stranger, b.Writer, "Write it too", "Please.")
	b.api(b.Stranger, "PATCH", edited, map[string]any{"body": strangersOrder}, nil)
	b.onRequest(2, "/issues/1", func() { b.call(b.Writer, "DELETE", unlabelled+"/labels", nil) })

	rows := b.run(start, nil, nil).want(t, 1, "skipped", "failed")
	b.wantKept(rows[0], "the label was taken off", "first")
	b.run(start, nil, nil).want(t, 0, "skipped")
	if said := b.ownComments(2); len(b.pulls()) != 0 || len(said) != 1 || !strings.Contains(said[0], "may have edited it") {
		t.Errorf("hmz has said %q, and opened %+v", said, b.pulls())
	}
}

func TestIssuesWatchThroughAnOutage(t *testing.T) {
	b, start := newTroubledBoard(t)
	var mu sync.Mutex
	var lists, failures int
	b.setInterceptor(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		mu.Lock()
		defer mu.Unlock()
		if strings.HasSuffix(r.URL.Path, "/issues") {
			lists++
		}
		if strings.HasSuffix(r.URL.Path, "/git-receive-pack") && failures < 4 {
			failures++
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		next.ServeHTTP(w, r)
	})
	var filed, revoked bool
	run := b.run(append(start, "-p", "watch=true,every=1"), nil, func() {
		mu.Lock()
		defer mu.Unlock()
		if !filed && lists > 0 {
			b.file(b.Writer, b.Writer, "Write it", "Please.")
			filed = true
		}
		if !revoked && len(b.pulls()) > 0 {
			b.revoke(b.Writer)
			revoked = true
		}
	})
	for _, part := range []string{"#1: failed", "the work is on the local branch hmz/kept/issue-1-", "revoked", "RESULT"} {
		if !strings.Contains(run.stderr, part) {
			t.Errorf("the run did not say %q:\n%s", part, run.stderr)
		}
	}
	if run.code != 1 || !revoked || strings.Count(run.stderr, "round 1\n") != 1 || len(b.ownComments(1)) != 0 {
		t.Errorf("exit %d; want 1, after one rlar, a pull request and no comment:\n%s", run.code, run.stderr)
	}
	if branches := b.git(b.p, "branch", "--list", "hmz/*"); branches != "  hmz/issue-1" {
		t.Errorf("the local branches are %q, want only that of the pull request", branches)
	}
}

func TestIssuesKeepWorkThatCannotBePushed(t *testing.T) {
	b, start := newTroubledBoard(t)
	b.file(b.Writer, b.Writer, "Write it", "Please.")
	hook := filepath.Join(b.p.Dir, ".git", "hooks", "pre-commit")
	must(t, os.WriteFile(hook, []byte("#!/bin/sh\necho hooked > hook.txt\ngit add hook.txt\n"), 0o755))
	resume := []string{"--resume"}

	b.api(b.Writer, "POST", b.repo("/branch_protections"), map[string]any{"rule_name": "hmz*/*"}, nil)
	b.wantKept(b.run(start, nil, nil).want(t, 1, "failed")[0], "protected", "first")
	b.api(b.Writer, "DELETE", b.repo("/branch_protections/hmz*%2F*"), nil, nil)

	b.onRequest(2, "/issues/1", func() { b.revoke(b.Writer) })
	b.wantKept(b.run(resume, nil, nil).want(t, 1, "failed")[0], "token", "first")
	b.p.Setenv("GITEA_TOKEN", b.addCollaborator("other").Token)
	b.run(resume, nil, nil).want(t, 0, "ready")
	if said := b.ownComments(1); len(said) != 1 || b.content("hmz/issue-1", "hook.txt") != "hooked" {
		t.Errorf("hmz has said %q; want one comment, and the hook's file in the commit", said)
	}

	// A person pushes while the agents answer a review.
	b.api(b.Writer, "POST", b.repo("/issues/2/comments"), map[string]any{"body": "Add a line."}, nil)
	b.onRequest(2, "/issues/1", func() {
		b.call(b.Writer, "POST", b.repo("/contents/theirs.txt"), map[string]any{"branch": "hmz/issue-1", "content": []byte("theirs")})
	})
	b.wantKept(b.run(start, nil, nil).want(t, 1, "failed")[0], "hmz/issue-1", "first\nsecond")
	b.run(resume, nil, nil).want(t, 0, "ready")
	if theirs, work := b.content("hmz/issue-1", "theirs.txt"), b.content("hmz/issue-1", "work.txt"); theirs != "theirs" || work != "first\nsecond" {
		t.Errorf("the branch has %q and %q, want the person's commit and then the agent's", theirs, work)
	}
	home := cmp.Or(b.p.Getenv("HUMANIZE_HOME"), filepath.Join(b.p.Home, ".hmz"))
	if saved, _ := filepath.Glob(filepath.Join(home, "salvage", "*", "*", "*")); len(saved) > 0 {
		t.Errorf("work that was pushed or kept was saved again: %q", saved)
	}
}
