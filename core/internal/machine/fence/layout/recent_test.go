package layout

import (
	"os"
	"reflect"
	"slices"
	"testing"
	"time"

	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/machine/fence"
)

// After each change to the disk, a kept plan must be the one that is worked out afresh.
func TestAKeptPlanIsTheFreshOne(t *testing.T) {
	home := fence.Resolved(t.TempDir())
	for name, value := range map[string]string{
		"HOME": home, "HUMANIZE_HOME": home + "/.hmz", "TMPDIR": t.TempDir(), "XDG_CONFIG_HOME": "", "GIT_CONFIG_GLOBAL": "",
		"PATH": home + "/bin:/usr/bin:/bin", "SSL_CERT_FILE": home + "/.ssh/bundle",
	} {
		t.Setenv(name, value)
	}
	t.Chdir(home)
	sh(t, "mkdir -p top/.git/hooks top/.git/objects top/.git/refs/heads bin lib .hmz/pointers; : >top/.git/config")
	sh(t, ": >lib/go.mod; printf 'module top\nreplace lib => ../lib\n' >top/go.mod")
	asked := Request{
		Grant: grant.Grant{Local: grant.All, User: grant.Tools, System: grant.Read, Online: grant.None}, Workdir: home + "/top", Git: &Git{},
		Installed: []Places{{Name: "cli", Command: "some-cli", Config: []string{"work/.cli/a.json", "user/.cli/a.json"}, SharedConfig: []string{"work/shared"}}},
	}
	var recent recentPlans
	compareFor := func(asked Request, after string) (reused bool) {
		before := slices.Clone(recent.plans)
		kept, keptErr := recent.resolve(asked, home+"/scratch", "")
		fresh, err := resolve(asked, home+"/scratch", "", false, nil)
		if keptErr != nil || err != nil {
			t.Fatal(after, keptErr, err)
		}
		seen := func(plan *Plan) any {
			return []any{plan.Present(), plan.Scope(fence.Features{Namespaces: true}), plan.Lapsed(), plan.files, plan.layers}
		}
		if !reflect.DeepEqual(seen(kept), seen(fresh)) {
			t.Fatalf("the plan for git = %v is stale after: %s", asked.Git, after)
		}
		return slices.Contains(before, recent.plans[len(recent.plans)-1])
	}
	compare := func(after string) (reused bool) {
		command := asked
		command.Git = nil
		reused = compareFor(command, after)
		return compareFor(asked, after) && reused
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
		"echo module top >top/go.mod", "mkdir -p tool/bin; : >tool/bin/x; ln -s ../tool/bin/x bin/x", "chmod +x tool/bin/x", "mkdir .cache",
		"echo fund=false >.npmrc", "echo _authToken=made-up-0123456789 >>.npmrc", `printf '[commit]\ngpgSign\n' >>.gitconfig`,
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
