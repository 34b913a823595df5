package environment

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// salvage returns the folder in which what only copy has was saved, or "".
func salvage(t *testing.T, copy, origin *Environment) string {
	t.Helper()
	into := filepath.Join(t.TempDir(), Salvaged, "run")
	check(t, copy.Salvage(t.Context(), origin, into))
	saved, _ := os.ReadDir(into)
	if len(saved) == 0 {
		return ""
	}
	return filepath.Join(into, saved[0].Name())
}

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
			e := repo(t, "echo 1 > a; printf '.env\nout\nnode_modules\n' > .gitignore; commit; git commit -q --amend -m again; echo key > .env")
			derived := []*Environment{clone(t, e)}
			if !test.onlyClone {
				derived = append(derived, worktree(t, e))
			}
			for _, copy := range derived {
				run(t, copy, test.did)
				reason, err := copy.Unsaved(t.Context(), nil)
				check(t, err)
				saved := salvage(t, copy, e)
				if hasWork := test.proof != ""; (reason != "") != hasWork || (saved != "") != hasWork {
					t.Fatalf("%s: gc says %q, and it was saved in %q", copy.Dir, reason, saved)
				}
				if saved != "" { // in a repository that has nothing of the copy's
					expect(t, e, "S="+saved+"; git clone -q --no-local . $S/own; cd $S/own;"+test.proof, test.want)
				}
			}
		})
	}
}

func TestAnIgnoredFileThatTheUserHasSinceChangedOrDeleted(t *testing.T) {
	e := repo(t, "echo '*.db' > .gitignore; commit; echo old | tee changed.db > deleted.db; touch -d 2020-01-01 *.db")
	copy := worktree(t, e)
	run(t, e, "echo newer > changed.db; rm deleted.db")
	expect(t, e, "ls "+salvage(t, copy, e)+"/files", "deleted.db\n")
}

func TestAScratchFolderIsSavedAsFiles(t *testing.T) {
	e := repo(t, "")
	scratch, err := e.Scratch(t.Context(), e.Place(Scratches, "s"))
	check(t, err)
	if saved := salvage(t, scratch, nil); saved != "" {
		t.Errorf("an empty one was saved in %s", saved)
	}
	run(t, scratch, "git init -q; echo only > a; commit; git rm -q a")
	if reason, err := scratch.UnsavedFiles(t.Context()); !strings.Contains(reason, "only copy") {
		t.Errorf("got %q, %v", reason, err)
	}
	expect(t, e, "cd "+salvage(t, scratch, nil)+"/files; git show HEAD:a", "only\n")
}
