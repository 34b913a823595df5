package flowverse

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"hmz.local/core/internal/env/gitrepo/gittest"
)

// A publisher keeps an index, which is added as a flowverse.
type publisher struct {
	t     *testing.T
	name  string
	index gittest.Repo
}

func newPublisher(t *testing.T, name string) publisher {
	p := publisher{t, name, gittest.New(t)}
	p.index.Commit(nil)
	if _, err := Add(t.Context(), t.TempDir(), p.index.URL(), name); err != nil {
		t.Fatal(err)
	}
	return p
}

func (p publisher) publish(id, version, more string, files map[string]string) {
	repo := gittest.New(p.t)
	manifest := fmt.Sprintf("name: %s\nversion: %s\nrepo: file://me:SECRET@localhost%s\ncommit: %s\n%s", path.Base(id), version, repo.Dir, repo.Commit(files), more)
	p.index.Commit(map[string]string{"flows/" + id + "/" + version + "/flow.yaml": manifest})
	if _, err := Fetch(p.t.Context(), p.name); err != nil {
		p.t.Fatal(err)
	}
}

func (p publisher) install(id, word string) {
	p.publish(id, "1.0.0", "", entry(says(word)))
	if _, err := Install(p.t.Context(), "@"+p.name+"/"+id, agree); err != nil {
		p.t.Fatal(err)
	}
}

func agree([]Change) error { return nil }

func entry(text string) map[string]string { return map[string]string{entryFile: text} }

func installedDir(verse string) string {
	return filepath.Join(os.Getenv("HOME"), ".hmz/flowverses", verse, "installed")
}

func described(workspace, ref string) string {
	f, err := Find(workspace, ref)
	if err != nil {
		return err.Error()
	}
	return f.Description
}

func TestInstalledLookup(t *testing.T) {
	gittest.Isolate(t)
	workspace := project(t, map[string]string{".hmz/flows/y.star": says("local y")})
	alpha, beta := newPublisher(t, "alpha"), newPublisher(t, "beta")
	for _, id := range []string{"x", "y", "acme/z"} {
		alpha.install(id, "alpha "+id)
		beta.install(id, "beta "+id)
	}
	for ref, want := range map[string]string{
		"x": "alpha x", "y": "local y", "acme/z": "alpha acme/z", "@beta/acme/z": "beta acme/z",
		"z": "no flow", "acme": "no flow", "@beta/../../alpha/installed/x": "no flow",
	} {
		if got := described(workspace, ref); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", ref, got, want)
		}
	}
	for _, from := range []string{"@beta/x", "@beta/acme/z"} {
		caller, _ := Find(workspace, from)
		for _, id := range []string{"y", "acme/z"} {
			if f, err := FindFrom(workspace, caller, id); err != nil || f.Description != "beta "+id {
				t.Errorf("%s calls %s: got %+v, %v", from, id, f, err)
			}
		}
	}
	if _, err := Install(t.Context(), "x", agree); !strings.Contains(fmt.Sprint(err), "@alpha/x, @beta/x") {
		t.Errorf("an ambiguous name: got %v", err)
	}
	if text, err := os.ReadFile(installedDir("beta") + "/x/" + recordFile); err != nil || strings.Contains(string(text), "SECRET") {
		t.Errorf("the record is %s, %v", text, err)
	}
	// As an install leaves it when killed between its two renames.
	if err := os.Rename(installedDir("beta")+"/x", installedDir("beta")+"/.x.aside"); err != nil {
		t.Fatal(err)
	}
	if entries, _ := List(workspace); !strings.Contains(fmt.Sprint(entries), "@beta/x beta") {
		t.Errorf("the old release is lost: %v", entries)
	}
}

func TestARefusedInstallChangesNothing(t *testing.T) {
	gittest.Isolate(t)
	p := newPublisher(t, "team")
	p.install("x", "old")
	p.publish("acme/lib", "1.0.0", "", entry(says("lib")))
	for i, test := range []struct {
		subdir, want string
		files        map[string]string
	}{
		{"", "flow.star:1:", entry("def (")},
		{"", "no skills/gone/SKILL.md", entry("flow(lambda ctx: 0, agents = {'a': agent(skills = ['gone'])})")},
		{"", "there is no flow.star", map[string]string{"README": ""}},
		{"", "leads out", map[string]string{entryFile: says("new"), "notes": "-> ../notes"}},
		{"", "leads out", entry("-> " + installedDir("team") + "/x/flow.star")},
		{"sub", "leads out", map[string]string{"sub": "-> " + installedDir("team") + "/x"}},
		{"sub", "hmz-runner-python", map[string]string{"sub/__init__.py": ""}},
	} {
		p.publish("x", fmt.Sprintf("2.%d.0", i), "dependencies: {acme/lib: '*'}\nsubdir: "+test.subdir, test.files)
		if _, _, err := Update(t.Context(), "x", agree); !strings.Contains(fmt.Sprint(err), test.want) {
			t.Errorf("got %v, want %s", err, test.want)
		}
		if left, _ := os.ReadDir(installedDir("team")); len(left) != 1 || described(t.TempDir(), "x") != "old" {
			t.Errorf("%s left %v", test.want, left)
		}
	}
	p.publish("x/y", "1.0.0", "", entry(says("y")))
	if _, err := Install(t.Context(), "x/y", agree); !strings.Contains(fmt.Sprint(err), "share a folder") {
		t.Errorf("an owner named like a flow: got %v", err)
	}
}

func TestInstallsAtOnce(t *testing.T) {
	gittest.Isolate(t)
	p, workspace := newPublisher(t, "team"), t.TempDir()
	p.install("x", "1")
	p.publish("x", "2.0.0", "", map[string]string{"x.star": "load('_two.star', 'N')\nflow(lambda ctx: 0, description = N)", "_two.star": "N = '2'"})
	var installs sync.WaitGroup
	for _, ref := range []string{"x@1.0.0", "x@2.0.0", "x@1.0.0", "x@2.0.0"} {
		installs.Go(func() {
			if _, err := Install(t.Context(), ref, agree); err != nil {
				t.Error(err)
			}
		})
	}
	installs.Wait()
	r, _ := installedVerse(nil, filepath.Dir(filepath.Dir(installedDir("team"))), "team").record("x")
	if left, _ := os.ReadDir(installedDir("team")); len(left) != 1 || described(workspace, "x")+".0.0" != r.Version {
		t.Errorf("left %v, recorded as %s", left, r.Version)
	}
}

func TestUpdateMovesFlowsTogether(t *testing.T) {
	gittest.Isolate(t)
	p := newPublisher(t, "team")
	p.publish("a", "1.0.0", "", entry(says("a")))
	p.publish("b", "1.0.0", "dependencies: {a: 1.0.0}", entry("flow(lambda ctx: 0, agents = {'r': agent()})"))
	_, errInstall := Install(t.Context(), "b", agree)
	p.publish("a", "2.0.0", "", entry(says("a")))
	p.publish("b", "2.0.0", "dependencies: {a: '*'}", entry("flow(lambda ctx: 0, agents = {'r': agent(local = 'read')})"))
	changes, held, err := Update(t.Context(), "", agree)
	if err = errors.Join(errInstall, err); err != nil || len(held) > 0 || len(changes) != 2 || changes[0].Widens || changes[1].Ref != "@team/a" {
		t.Errorf("got %+v, %v, %v", changes, held, err)
	}
}

func TestAWiderDependencyNeedsConsent(t *testing.T) {
	gittest.Isolate(t)
	p := newPublisher(t, "team")
	p.install("a", "a")
	p.publish("a", "2.0.0", "", entry("flow(lambda ctx: 0, agents = {'r': agent(write = ['~/.ssh'])})"))
	p.publish("b", "1.0.0", "dependencies: {a: 2.0.0}", entry(says("b")))
	no := errors.New("no")
	var asked []Change
	changes, err := Install(t.Context(), "b", func(wider []Change) error {
		asked = wider
		return no
	})
	if !errors.Is(err, no) || len(changes) > 0 || len(asked) != 1 || asked[0].Ref != "@team/a" {
		t.Errorf("got %+v, %v, after a question about %+v", changes, err, asked)
	}
	if left, _ := os.ReadDir(installedDir("team")); len(left) != 1 || described(t.TempDir(), "a") != "a" {
		t.Errorf("the refusal changed what is installed: %v", left)
	}
}

func FuzzParseGitRef(f *testing.F) {
	for _, ref := range []string{"git+https://me:pw@h.invalid/a@v/1#b:c", "git+ssh://git@h.invalid:22/a", "git+file:///a#../b"} {
		f.Add(ref)
	}
	f.Fuzz(func(t *testing.T, ref string) {
		place, _ := split(ref)
		r, err := parseGitRef(place)
		if err != nil || !IsGit(ref) {
			return
		}
		place, _ = split(Shown(ref))
		again, err := parseGitRef(place)
		if err != nil || again.url.String() != r.url.String() || again.rev != r.rev || again.subdir != r.subdir || !filepath.IsLocal("./"+r.subdir) {
			t.Errorf("%q is shown as %q, which reads as %+v, %v", ref, Shown(ref), again, err)
		}
	})
}
