package layout

import (
	"os"
	"reflect"
	"testing"
	"time"

	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/machine/fence"
)

// After each change to the disk, git's kept plan must be the one that is worked out afresh.
func TestAKeptPlanIsTheFreshOne(t *testing.T) {
	home := fence.Resolved(t.TempDir())
	for name, value := range map[string]string{
		"HOME": home, "HUMANIZE_HOME": home + "/.hmz", "TMPDIR": t.TempDir(), "XDG_CONFIG_HOME": "", "GIT_CONFIG_GLOBAL": "",
		"PATH": home + "/bin:/usr/bin:/bin", "SSL_CERT_FILE": home + "/.ssh/bundle",
	} {
		t.Setenv(name, value)
	}
	t.Chdir(home)
	sh(t, "mkdir -p top/.git/hooks top/.git/objects top/.git/refs/heads bin; : >top/.git/config")
	asked := Request{
		Grant: grant.Grant{Local: grant.All, User: grant.Read, System: grant.Read, Online: grant.None}, Workdir: home + "/top", Git: &Git{},
		Installed: []Places{{Name: "cli", Command: "some-cli", Config: []string{"work/.cli/a.json", "user/.cli/a.json"}, SharedConfig: []string{"work/shared"}}},
	}
	var recent recentPlans
	compare := func(after string) (reused bool) {
		var before *recentPlan
		if len(recent.plans) > 0 {
			before = recent.plans[0]
		}
		kept, keptErr := recent.resolve(asked, home+"/scratch", "")
		fresh, err := resolve(asked, home+"/scratch", "", false, nil)
		if keptErr != nil || err != nil {
			t.Fatal(after, keptErr, err)
		}
		features := fence.Features{Namespaces: true}
		if !reflect.DeepEqual(kept.Present(), fresh.Present()) || !reflect.DeepEqual(kept.Scope(features), fresh.Scope(features)) || kept.Lapsed() != nil {
			t.Fatalf("the plan is stale after: %s", after)
		}
		return recent.plans[0] == before
	}
	for _, change := range []string{
		"mkdir top/.cli", ": >top/.cli/a.json", "cp top/.cli/a.json new; mv new top/.cli/a.json", "mv top/.cli top/moved; ln -s moved top/.cli",
		"mkdir .cli; : >.cli/a.json", ": >.cli/a.json.bak", "mkdir .ssh", "echo CERTIFICATE----- >.ssh/bundle",
		": >bin/some-cli; chmod +x bin/some-cli", "mkdir $TMPDIR/hmz-fence-other",
		`printf '[include]\npath = ../more\n' >>top/.git/config`, `printf '[filter "a"]\nclean = run\n' >top/more`, ": >top/run",
		`printf '[core]\nhooksPath = own\n' >.gitconfig`, "mkdir top/own", "ln -s ../script top/own/pre-commit",
		"mkdir -p top/.git/modules/a/b", ": >top/.git/modules/a/b/HEAD",
		"mkdir -p top/.git/worktrees/a top/inner", ": >top/inner/.git; echo $HOME/top/inner/.git >top/.git/worktrees/a/gitdir",
		"mkdir -p .sbt/1", ": >.sbt/1/my-credentials", "mkdir .cargo", ": >.cargo/credentials.toml.old",
		"rm -r top/.git; mkdir .git", "mv top old; mkdir top",
	} {
		compare("nothing")
		time.Sleep(25 * time.Millisecond) // so that the folders' stamps vouch for them
		if !compare("nothing") {
			t.Errorf("the plan was not kept before: %s", change)
		}
		sh(t, change)
		compare(change)
	}
	if err := os.WriteFile("top/ordinary", nil, 0o644); err != nil || !compare("an ordinary file") {
		t.Error("an ordinary file cost a new plan", err)
	}
}
