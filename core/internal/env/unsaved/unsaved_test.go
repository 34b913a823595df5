package unsaved_test

import (
	"fmt"
	"strings"
	"testing"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/env/internal/envtest"
	"hmz.local/core/internal/env/unsaved"
	"hmz.local/core/internal/env/workcopy"
)

func TestWhatOnlyACopyHasIsSavedAndKeepsItFromGC(t *testing.T) {
	const inBundles = `for b in $S/*.bundle; do git bundle unbundle $b; done | cut -d' ' -f1 | sed 's/$/:a/' | xargs git show | grep -x only | uniq`
	for name, test := range map[string]struct {
		did, proof, want string
		onlyClone        bool
	}{
		"nothing":       {did: "true"},
		"what is built": {did: "mkdir -p node_modules out/t; touch node_modules/f out/main.o out/t/{CACHEDIR.TAG,f}; echo key > .env"},
		"ignored":       {did: "mkdir out; echo only > out/f; echo new > .env; chmod 600 .env", proof: "cd $S/files; cat out/f .env; stat -c %a .env", want: "only\nnew\n600\n"},
		"a mode":        {did: "chmod 600 .env", proof: "stat -c %a $S/files/.env", want: "600\n"},
		"assumed":       {did: "git update-index --assume-unchanged a; echo only > a", proof: "cat $S/files/a", want: "only\n"},
		"skipped":       {did: "git update-index --skip-worktree a; echo only > a", proof: "cat $S/files/a", want: "only\n"},
		"a deletion":    {did: "rm a", proof: "tail -1 $S/README", want: "\"a\"\n"},
		"staged":        {did: "echo only > a; git add a; echo 1 > a", proof: inBundles, want: "only\n"},
		"a commit":      {did: "echo only > a; commit", proof: inBundles, want: "only\n"},
		"a reflog":      {did: "echo only > a; commit; git reset -q --hard HEAD~", proof: inBundles, want: "only\n"},
		"stashes":       {did: "echo only > a; git stash -q; echo 2 > a; git stash -q", proof: inBundles, want: "only\n", onlyClone: true},
		"nested": {
			did:   "git init -q out/lib; cd out/lib; echo only > a; commit; echo dirty > b",
			proof: inBundles + "; cat $S/files/out/lib/b", want: "only\ndirty\n",
		},
		"no .git": {did: "rm -r .git; echo only > a", proof: "ls -A $S/files", want: "a\n"},
	} {
		t.Run(name, func(t *testing.T) {
			e := envtest.Repo(t, "echo 1 > a; printf '.env\nout\nnode_modules\n' > .gitignore; commit; git commit -q --amend -m again; echo key > .env")
			derived := []*environment.Environment{envtest.Clone(t, e)}
			if !test.onlyClone {
				derived = append(derived, envtest.Worktree(t, e))
			}
			for _, copy := range derived {
				envtest.Run(t, copy, test.did)
				reason, err := unsaved.InCopy(t.Context(), copy, nil)
				envtest.Check(t, err)
				saved := envtest.SaveUnsaved(t, copy, e)
				if hasWork := test.proof != ""; (reason != "") != hasWork || (saved != "") != hasWork {
					t.Fatalf("%s: gc says %q, and it was saved in %q", copy.Dir, reason, saved)
				}
				if saved != "" { // in a repository that has nothing of the copy's
					envtest.Expect(t, e, "S="+saved+"; git clone -q --no-local . $S/own; cd $S/own;"+test.proof, test.want)
				}
			}
		})
	}
}

func TestAnIgnoredFileThatTheUserHasSinceChangedOrDeleted(t *testing.T) {
	e := envtest.Repo(t, "echo '*.db' > .gitignore; commit; echo old | tee changed.db > deleted.db; touch -d 2020-01-01 *.db")
	copy := envtest.Worktree(t, e)
	envtest.Run(t, e, "echo newer > changed.db; rm deleted.db")
	envtest.Expect(t, e, "ls "+envtest.SaveUnsaved(t, copy, e)+"/files", "deleted.db\n")
}

func TestWhatASafeCommitHasIsNotSaved(t *testing.T) {
	e := envtest.Repo(t, "echo out > .gitignore; touch a gone later; commit")
	copy := envtest.Worktree(t, e)
	commit := envtest.Run(t, copy, `echo 1 | tee a new edited private runnable > out; ln -s a link; rm gone
		git add -A; git -c user.name=t -c user.email=t@localhost commit-tree -m work -p HEAD $(git write-tree); git reset -q
		echo 2 > edited; chmod 600 private; chmod +x runnable; rm later`)
	into := t.TempDir() + "/salvage/run"
	envtest.Check(t, unsaved.Save(t.Context(), copy, e, unsaved.Commits{Safe: strings.Fields(commit)}, into))
	envtest.Expect(t, e, "cd "+into+`/*; ls files; grep '^"' README`, "edited\nout\nprivate\nrunnable\n\"later\"\n")
}

func TestAScratchFolderIsSavedAsFiles(t *testing.T) {
	e := envtest.Repo(t, "")
	scratch, err := workcopy.Scratch(t.Context(), e, e.StorePath(environment.Scratches, "s"))
	envtest.Check(t, err)
	if saved := envtest.SaveUnsaved(t, scratch, nil); saved != "" {
		t.Errorf("an empty one was saved in %s", saved)
	}
	envtest.Run(t, scratch, "git init -q; echo only > a; commit; git rm -q a")
	if reason, err := unsaved.InScratch(t.Context(), scratch); !strings.Contains(reason, "only copy") {
		t.Errorf("got %q, %v", reason, err)
	}
	envtest.Expect(t, e, "cd "+envtest.SaveUnsaved(t, scratch, nil)+"/files; git show HEAD:a", "only\n")
}

func TestIgnoredFilesOfACopy(t *testing.T) {
	e := envtest.Repo(t, `printf 'out\nnode_modules\n' > .gitignore; mkdir -p app/out node_modules; touch app/a; commit
		touch -d 2020-01-01 app/out/same app/out/edited app/out/users node_modules/a`)
	app := e.At(e.Dir+"/app", false)
	for _, copied := range []*environment.Environment{envtest.Worktree(t, app), envtest.Clone(t, app)} {
		envtest.Run(t, copied, "touch -d 'now + 1 minute' out/edited out/new ../node_modules/b")
		envtest.Run(t, app, "touch out/users")
		ignored, err := unsaved.ListIgnored(t.Context(), copied, app)
		if got := fmt.Sprint(ignored); err != nil || got != "{[out/new] [out/edited] [../node_modules]}" {
			t.Errorf("got %s, %v", got, err)
		}
	}
}
