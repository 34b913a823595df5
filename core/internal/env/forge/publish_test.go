package forge_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/env/forge"
	"hmz.local/core/internal/env/gitrepo/gittest"
	"hmz.local/sdk/plugin/failure"
)

// A pullKeeper is a server that keeps its pull requests in memory. The end-to-end tests have a real one.
type pullKeeper struct {
	forge.Client
	pulls map[string]*forge.Pull
}

func (k pullKeeper) About(context.Context) (forge.About, error) {
	return forge.About{Name: "owner/project", DefaultBranch: "main"}, nil
}

func (k pullKeeper) FindPull(_ context.Context, branch string) (*forge.Pull, error) {
	return k.pulls[branch], nil
}

func (k pullKeeper) OpenPull(_ context.Context, p forge.Proposal) (forge.Pull, error) {
	k.pulls[p.Branch] = &forge.Pull{Proposal: p, State: "open"}
	return *k.pulls[p.Branch], nil
}

// A publishing is a clone of a repository on this machine.
type publishing struct {
	*forge.Forge
	origin, local gittest.Repo
	t             *testing.T
}

func newPublishing(t *testing.T, cloneOptions ...string) publishing {
	gittest.Isolate(t)
	p := publishing{origin: gittest.New(t), t: t}
	p.origin.Git("config", "uploadpack.allowFilter", "true")
	p.origin.Commit(map[string]string{"a": strings.Repeat("a line\n", 500)})
	p.origin.Commit(map[string]string{"a": "", "fixture": "a-made-up-key-for-tests-123"})
	p.local = p.origin
	p.local.Dir = t.TempDir()
	p.local.Git(append([]string{"clone", "-q", p.origin.URL(), "."}, cloneOptions...)...)
	p.Forge = &forge.Forge{Client: pullKeeper{pulls: map[string]*forge.Pull{}}, Dir: p.local.Dir, GitURL: p.origin.URL(), Token: "the-token-0123456789"}
	return p
}

func (p publishing) want(kind failure.Kind, commit, branch string) {
	p.t.Helper()
	ctx := forge.WithSecrets(p.t.Context(), secret.Masker{}.With("a-made-up-key-for-tests-123", "the-runs-own-key-456789"))
	before := p.origin.Git("for-each-ref")
	_, err := p.Publish(ctx, p.local.Dir, commit, forge.Proposal{Branch: branch})
	switch {
	case failure.KindOf(err) != kind:
		p.t.Fatalf("publishing %s: got %q (%v), want %q", branch, failure.KindOf(err), err, kind)
	case kind == "" && p.origin.Git("rev-parse", branch) != commit:
		p.t.Fatalf("%s is not at %s", branch, commit)
	case kind != "" && p.origin.Git("for-each-ref") != before:
		p.t.Fatalf("the refused push to %s moved a ref", branch)
	}
}

func TestPublishingMovesOnlyItsOwnBranchesForward(t *testing.T) {
	p := newPublishing(t)
	first := p.local.Commit(map[string]string{"b": "1"})
	p.origin.Git("branch", "hmz/theirs")
	p.want(failure.Denied, first, "main")
	p.want(failure.Denied, first, "hmz/theirs")
	p.want(failure.Denied, first, "hmz/x:refs/heads/main")
	p.want(failure.NotFound, "HEAD", "hmz/x")
	p.want("", first, "hmz/x")
	p.want("", first, "hmz/x")
	p.want("", p.local.Commit(map[string]string{"b": "2"}), "hmz/x")
	p.local.Git("reset", "-q", "--hard", first)
	p.want(failure.Conflict, p.local.Commit(map[string]string{"b": "3"}), "hmz/x")
}

func TestPublishingRefusesASecretAnywhereInTheCommits(t *testing.T) {
	p := newPublishing(t)
	start := p.local.Git("rev-parse", "HEAD")
	for _, files := range []map[string]string{
		{"b": "token=" + p.Token},
		{"folder/the-runs-own-key-456789": ""},
		{"large": strings.Repeat("\x00", 1<<20+150) + "the-runs-own-key-456789"}, // across two reads
	} {
		p.local.Commit(files)
		p.local.Git("revert", "--no-edit", "HEAD")
		p.want(failure.Denied, p.local.Commit(map[string]string{"c": ""}), "hmz/x")
		p.local.Git("reset", "-q", "--hard", start)
	}
	p.want(failure.Denied, p.local.Git("commit-tree", "-p", start, "-m", p.Token, start+"^{tree}"), "hmz/x")
	p.want("", p.local.Commit(map[string]string{"b": "a-made-up-key-for-tests-123 is public, and the-runs-own-key is only a start"}), "hmz/x")
}

func TestPublishingFromOtherKindsOfClone(t *testing.T) {
	for _, option := range []string{"--depth=1", "--filter=blob:none"} {
		t.Run(option, func(t *testing.T) {
			p := newPublishing(t, option)
			newest := p.origin.Commit(map[string]string{"a": strings.Repeat("a line\n", 501)})
			if got, err := p.Fetch(t.Context(), "main"); got != newest || err != nil {
				t.Fatalf("fetched %q, %v", got, err)
			}
			if got, err := p.Fetch(t.Context(), "absent"); got != "" || err != nil {
				t.Fatalf("fetched %q, %v", got, err)
			}
			worktree := t.TempDir()
			p.local.Git("worktree", "add", "-q", "--detach", worktree, newest)
			p.local.Dir = worktree
			p.want("", p.local.Commit(map[string]string{"b": "1"}), "hmz/x")
			p.local.Git("fsck")
		})
	}
}

func TestPublishingObeysTheUserAndNotTheRepository(t *testing.T) {
	p := newPublishing(t)
	commit := p.local.Commit(map[string]string{"b": "1"})
	write := func(path, script string) string {
		if err := os.WriteFile(path, []byte("#!/bin/sh\n"+script+"\n"), 0o700); err != nil {
			t.Fatal(err)
		}
		return path
	}
	p.GitURL = "git@forge.invalid:" + p.origin.Dir
	p.local.Git("config", "--global", "core.sshCommand", write(filepath.Join(t.TempDir(), "ssh"), `for last; do :; done; exec sh -c "git ${last#git-}"`))

	ran := filepath.Join(t.TempDir(), "ran")
	planted := write(filepath.Join(p.local.Dir, "git"), "echo $0 $* >>"+ran)
	for _, hook := range []string{"pre-push", "reference-transaction"} {
		write(filepath.Join(p.local.Dir, ".git", "hooks", hook), "echo $0 >>"+ran)
	}
	for _, key := range []string{"core.sshCommand", "core.fsmonitor", "credential.helper", "core.alternateRefsCommand"} {
		p.local.Git("config", key, planted)
	}
	p.local.Git("config", "url."+t.TempDir()+".insteadOf", p.GitURL)
	path := os.Getenv("PATH")
	t.Setenv("PATH", p.local.Dir+":"+path)
	_, err := p.Publish(t.Context(), p.local.Dir, commit, forge.Proposal{Branch: "hmz/x"})
	t.Setenv("PATH", path)
	if what, _ := os.ReadFile(ran); err != nil || len(what) > 0 || p.origin.Git("rev-parse", "hmz/x") != commit {
		t.Fatalf("%v; these ran: %s", err, what)
	}
}

// A commentKeeper keeps comments in memory. It loses the answer to the first, which shows only at the second look after that.
type commentKeeper struct {
	pullKeeper
	comments []forge.Comment
	late     int
}

func (k *commentKeeper) Comments(context.Context, int) ([]forge.Comment, error) {
	if k.late--; k.late >= 0 {
		return nil, nil
	}
	return k.comments, nil
}

func (k *commentKeeper) AddComment(_ context.Context, _ int, text string) (forge.Comment, error) {
	c := forge.Comment{Body: text, Author: forge.Person{Name: "writer", Trusted: true}}
	if k.comments = append(k.comments, c); len(k.comments) == 1 {
		k.late = 2
		return forge.Comment{}, failure.New(failure.Dropped, "the connection broke")
	}
	return c, nil
}

func TestACommentIsPostedOnce(t *testing.T) {
	gittest.Isolate(t)
	server := &commentKeeper{}
	f := &forge.Forge{Client: server, Dir: t.TempDir(), Token: "the-token-0123456789"}
	if _, err := f.CommentOnce(t.Context(), 1, "key", "Done with "+f.Token); failure.KindOf(err) != failure.Dropped {
		t.Fatal(err)
	}
	c, err := f.CommentOnce(t.Context(), 1, "key", "Done")
	if err != nil || len(server.comments) != 1 || !forge.IsOwn(c) || strings.Contains(c.Body, f.Token) {
		t.Fatalf("%v: %+v", err, server.comments)
	}

	server.comments[0].Author = forge.Person{Name: "stranger"}
	if _, err := f.CommentOnce(t.Context(), 1, "key", "Done"); err != nil || len(server.comments) != 2 || forge.IsOwn(server.comments[0]) {
		t.Fatalf("a stranger's copy of the mark counts: %v: %+v", err, server.comments)
	}
}
