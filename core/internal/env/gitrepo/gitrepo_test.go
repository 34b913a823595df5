package gitrepo_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"hmz.local/core/internal/env/gitrepo"
	"hmz.local/core/internal/env/gitrepo/gittest"
)

func TestCheckout(t *testing.T) {
	gittest.Isolate(t)
	repo := gittest.New(t)
	first := repo.Commit(map[string]string{"a": "1"})
	repo.Git("tag", "-a", "v1", "-m", "v1")
	repo.Git("branch", "old/one")
	second := repo.Commit(map[string]string{"a": "2"})
	url, _ := gitrepo.Parse(repo.URL())
	for rev, want := range map[string]string{
		"": second, "main": second, "v1": first, "old/one": first, first[:8]: first, strings.ToUpper(first): first,
		"one": "no branch, tag or commit", "--help": "no branch, tag or commit", strings.Repeat("0", 40): "has no commit",
	} {
		if dir, err := url.Checkout(t.Context(), rev); filepath.Base(dir) != want && !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: got %s, %v; want %s", rev, dir, err, want)
		}
	}
	os.RemoveAll(repo.Dir)
	dir, err := url.Checkout(t.Context(), first)
	if text, _ := os.ReadFile(dir + "/a"); err != nil || string(text) != "1" {
		t.Errorf("without the repository: got %q, %v", text, err)
	}
}

func TestNoHookOrFilterRuns(t *testing.T) {
	gittest.Isolate(t)
	repo, home := gittest.New(t), os.Getenv("HOME")
	repo.Commit(map[string]string{".gitattributes": "* filter=mine\n", "a": "1"})
	touch := "touch " + home + "/ran"
	if err := errors.Join(
		os.WriteFile(home+"/post-checkout", []byte("#!/bin/sh\n"+touch), 0o700),
		os.WriteFile(home+"/.gitconfig", []byte("[core]\nhooksPath="+home+"\n[filter \"mine\"]\nsmudge="+touch+"\n"), 0o600),
	); err != nil {
		t.Fatal(err)
	}
	url, _ := gitrepo.Parse(repo.URL())
	_, err := url.Checkout(t.Context(), "")
	err = errors.Join(err, url.Clone(t.Context(), home+"/index"), os.Remove(home+"/index/a"), url.Refresh(t.Context(), home+"/index"))
	if _, absent := os.Stat(home + "/ran"); err != nil || absent == nil {
		t.Errorf("ran: %v; error: %v", absent == nil, err)
	}
	repo.Git("clone", "-q", repo.URL(), home+"/plain")
	if _, err := os.Stat(home + "/ran"); err != nil {
		t.Error("plain git runs neither, so this test proves nothing")
	}
}

func TestASignInIsNotWaitedFor(t *testing.T) {
	gittest.Isolate(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("WWW-Authenticate", "Basic")
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer server.Close()
	t.Setenv("no_proxy", "127.0.0.1")
	for _, user := range []string{"", "SECRET@", "me:SECRET@"} {
		url, _ := gitrepo.Parse(strings.Replace(server.URL, "//", "//"+user, 1) + "/flows")
		if _, err := url.Checkout(t.Context(), ""); !errors.Is(err, gitrepo.ErrFetch) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%q: got %v", user, err)
		}
	}
}
