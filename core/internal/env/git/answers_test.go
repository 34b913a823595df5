package git

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/machine"
)

func TestAKeptAnswerIsAlwaysGitsOwn(t *testing.T) {
	e := &environment.Environment{Machine: machine.Local{}, Dir: t.TempDir(), Vars: []string{"PATH=/usr/bin:/bin", "HOME=" + t.TempDir()}}
	top, bin := e.Dir, t.TempDir()
	// This git counts its starts.
	wrapper := "#!/bin/sh\necho >>" + bin + "/starts\nPATH=${PATH#*:} exec git \"$@\"\n"
	if err := os.WriteFile(bin+"/git", []byte(wrapper), 0o755); err != nil {
		t.Fatal(err)
	}
	plain := e.Vars
	e = e.At(filepath.Join(top, "a/b"), false).WithVars("PATH=" + bin + ":/usr/bin:/bin")
	ask := func() string {
		location, err := In(e).location(t.Context())
		settings, settingsErr := In(e).settings(t.Context())
		return fmt.Sprint(location, err, settings, settingsErr)
	}
	for _, change := range []string{
		"mkdir -p a/b; git init -q -b main; git -c user.name=a -c user.email=a@b commit -q --allow-empty -m first",
		"git config filter.a.clean one",
		"git config filter.a.clean two",
		"git config include.path ../more",
		`printf '[include]\npath = a/deeper\n' >more`,
		`printf '[filter "b"]\nclean = x\n' >a/deeper`,
		"git config --global includeIf.onbranch:side.path '~/side'; git config -f ~/side filter.c.clean x",
		"git checkout -q -b side",
		"git config extensions.worktreeConfig true; git config --worktree filter.d.clean x",
		"git init -q a",
		"rm -rf a/.git; git worktree add -q --detach a/b",
		"git -C a/b config --worktree filter.e.clean x",
		"rm a/b/.git",
		"git init -q --bare a/b",
		"rm -r a/b; mkdir other; ln -s ../other a/b",
		`git config core.worktree "$PWD/other"`,
		"git config --unset core.worktree",
		"echo broken >.git/HEAD",
	} {
		cmd := exec.Command("sh", "-ec", change)
		cmd.Dir, cmd.Env = top, plain
		if said, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v: %s", change, err, said)
		}
		kept := ask()
		clear(answers.byDigest)
		if fresh := ask(); kept != fresh {
			t.Fatalf("after %s:\n got %s\nwant %s", change, kept, fresh)
		}
		if strings.Contains(change, "filter") {
			os.Remove(bin + "/starts")
			ask()
			if _, err := os.Stat(bin + "/starts"); err == nil {
				t.Errorf("after %s, git is asked again", change)
			}
		}
	}
}
