package layout

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/safefile"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// yard makes a home with the repositories ~/work and ~/other.
func yard(t testing.TB) {
	root, _ := filepath.EvalSymlinks(t.TempDir())
	for name, value := range map[string]string{
		"HOME": root + "/home", "TMPDIR": root + "/tmp", "HUMANIZE_HOME": "", "XDG_CONFIG_HOME": "", "CODEX_HOME": "", "GIT_CONFIG_GLOBAL": os.DevNull,
	} {
		t.Setenv(name, value)
	}
	if err := os.Mkdir(root+"/home", 0o700); err != nil {
		t.Fatal(err)
	}
	sh(t, `mkdir $TMPDIR .ssh .hmz; for r in work other; do git init -q $r; git -C $r -c user.name=t -c user.email=t@localhost commit -qm1 --allow-empty; done`)
}

func sh(t testing.TB, script string) {
	t.Helper()
	command := exec.CommandContext(t.Context(), "sh", "-ec", script)
	command.Dir = at("~")
	if said, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v: %s", script, err, said)
	}
}

func at(path string) string { return absolute(path, "/") }

func request(workdir string, g grant.Grant) Request {
	g, _ = grant.Complete(g)
	own := Places{Name: "own", Home: plugin.Home{Default: "~/.own"}, Credentials: []string{"home/key"}, Config: []string{"home/settings", "work/.own/settings"}}
	rival := Places{Name: "rival", Credentials: []string{"config/rival/key"}, Config: []string{"work/.rival"}}
	return Request{Grant: g, Workdir: at(workdir), CLI: &CLI{Places: own, Program: at("~/npm/bin/own")}, Installed: []Places{own, rival}}
}

func TestRules(t *testing.T) {
	for _, test := range []struct {
		name, setup, workdir string
		grant                grant.Grant
		write, read, hidden  string // paths under the home
	}{
		{"default", "", "~/work", grant.Grant{}, "work/a work/.git/index .own/key",
			"work/.git/config work/.git/hooks/x work/.git/commondir work/.hmz work/.rival .own/settings", "notes other .ssh/id .hmz/epics .codex/auth.json .config/rival/key"},
		{"a reviewer", "", "~/work", grant.Grant{Local: grant.Read}, ".own/log", "work/a work/.git/index .own/settings", ""},
		{"the home", "", "~", grant.Grant{}, "notes", ".bashrc .gitconfig", ".ssh/id .hmz/settings.yaml"},
		{"exceptions", "", "~/work", grant.Grant{Read: []string{"~/.aws", "src"}, Write: []string{".hmz/flows", "~/other"}},
			"work/src work/.hmz/flows/a other/a", ".aws/config work/.hmz/defaults.yaml other/.git/config other/.rival", ".ssh/id"},
		{"an install tree", `mkdir -p npm/bin npm/node_modules/own node/bin node/lib; echo "#!$HOME/node/bin/node" >npm/node_modules/own/cli; ln -s ../node_modules/own/cli npm/bin/own; cp /bin/sh node/bin/node`,
			"~/work", grant.Grant{User: grant.None}, "", "npm/node_modules/dependency node/lib/libnode.so", "notes npm/notes"},
		{"forges' tokens", "git config -f .gitconfig credential.helper 'store --file ~/kept'; git config -f .gitconfig --add credential.helper 'store --file=~/also'",
			"~/work", grant.Grant{User: grant.Read}, "", "notes",
			"kept also .git-credentials .config/gh/hosts.yml .config/glab-cli/config.yml .config/tea/config.yml .tea/tea.yml .local/share/forgejo-cli/keys.json .cache/git/credential/socket .gcm/store"},
		{"a subfolder", "mkdir work/sub", "~/work/sub", grant.Grant{}, "work/sub/a work/.git/index", "work/a work/.git/config", ""},
		{"a home in git", "git init -q; mkdir plain", "~/plain", grant.Grant{}, "plain/a", ".git/index", ""},
		{"a linked worktree", "git -C work worktree add -qd ../.hmz/a; git -C work worktree add -qd ../.hmz/b", "~/.hmz/a", grant.Grant{},
			".hmz/a/file work/.git/objects work/.git/worktrees/a/index",
			"work/file .hmz/a/.git work/.git/config work/.git/hooks work/.git/worktrees/a/commondir work/.git/worktrees/a/config.worktree work/.git/worktrees/b/HEAD", ".hmz/b"},
		{"a home with links", "mkdir -p disk/e disk/w; ln -s ../disk/e .hmz/epics; ln -s ../disk/w .hmz/envs; git -C work worktree add -qd ../disk/w/a; mkdir disk/w/a/sub",
			"~/disk/w/a/sub", grant.Grant{}, "disk/w/a/sub/file", "disk/notes disk/w/a/file", "disk/e/run disk/w/b"},
		{"a submodule", "git -C work -c protocol.file.allow=always submodule -q add ../other lib", "~/work", grant.Grant{},
			"work/lib/a work/.git/modules/lib/index", "work/lib/.git work/.git/modules/lib/config work/.git/modules/lib/hooks", ""},
		{"in a submodule", "git -C work -c protocol.file.allow=always submodule -q add ../other lib", "~/work/lib", grant.Grant{},
			"work/.git/modules/lib/index", "work/.git/index work/.git/modules/lib/config", ""},
		{"what git's settings name", "cd work; touch clean; git config include.path ../more; git config -f more core.hooksPath .husky; git config filter.a.clean 'sh ./clean %f'; git config -f more include.path more",
			"~/work", grant.Grant{}, "work/a", "work/more work/.husky/pre-commit work/clean", ""},
		{"a planted .git file", "mkdir new; echo gitdir: ../other/.git >new/.git", "~/new", grant.Grant{}, "", "other/.git/index", ""},
		{"a planted .git link", "mkdir new; ln -s ../other/.git new/.git", "~/new", grant.Grant{}, "", "other/.git/index", ""},
		{"another's worktree", "git -C other worktree add -qd ../its; mkdir new; cp its/.git new", "~/new", grant.Grant{}, "", "other/.git/objects", ""},
		{"a planted commondir", "echo ../../other/.git >work/.git/commondir", "~/work", grant.Grant{}, "", "other/.git/objects", ""},
		{"a link of the user's", "mkdir dotfiles; ln -s dotfiles .own", "~/work", grant.Grant{}, "dotfiles/log", "dotfiles/settings", ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			yard(t)
			sh(t, test.setup)
			if test.name != "default" && test.grant.User == "" { // home_test.go has the rest of the default
				test.grant.User = grant.Read
			}
			plan, err := Resolve(request(test.workdir, test.grant))
			if err != nil {
				t.Fatal(err)
			}
			for want, paths := range map[fence.Access]string{fence.Write: test.write, fence.Read: test.read, fence.Hidden: test.hidden} {
				for path := range strings.FieldsSeq(paths) {
					if rule := plan.Policy.RuleFor(at("~/" + path)); rule.Access != want {
						t.Errorf("%s: got %+v, want %s", path, rule, want)
					}
				}
			}
		})
	}
}

func TestAPlantedLinkWidensNothing(t *testing.T) {
	yard(t)
	sh(t, "mkdir shared; ln -s ../.ssh work/out; ln -s .git/hooks work/sub; ln -s ../.ssh shared/in")
	for name, spoil := range map[string]func(*Request){
		"write":             func(r *Request) { r.Grant.Write = []string{"out"} },
		"read":              func(r *Request) { r.Extra.Read = []string{"out/id"} },
		"by another role":   func(r *Request) { r.Grant.Read, r.Written = []string{"~/shared/in"}, []string{"~/shared"} },
		"a subdir":          func(r *Request) { r.Trees, r.Workdir = []string{r.Workdir}, r.Workdir+"/out" },
		"a subdir, in tree": func(r *Request) { r.Trees, r.Workdir = []string{r.Workdir}, r.Workdir+"/sub" },
	} {
		r := request("~/work", grant.Grant{})
		spoil(&r)
		if _, err := Resolve(r); failure.KindOf(err) != failure.Sandboxed {
			t.Errorf("%s: got %v, want a refusal", name, err)
		}
	}
}

func TestAGuardLapsesWithItsFile(t *testing.T) {
	yard(t)
	sh(t, "git init -q new")
	plan, err := Resolve(request("~/new", grant.Grant{Write: []string{"~/absent", "also-absent"}}))
	if err != nil || len(plan.Lapsed()) > 0 || len(plan.Missing) != 1 {
		t.Fatalf("got %+v, %v", plan, err)
	}
	sh(t, "git -C new config user.name t")
	if got := plan.Lapsed(); len(got) != 1 || !strings.HasSuffix(got[0], "/.git/config") {
		t.Errorf("got %q", got)
	}
}

func TestOpenRemovesOnlyDeadRunsFolders(t *testing.T) {
	yard(t)
	sh(t, `mkdir "$TMPDIR/hmz-fence-aaaaaaaa"`) // a kill came before its lock, or in the middle of its removal
	var sites [3]*Fences
	for i := range sites {
		var err error
		if sites[i], err = Open(); err != nil {
			t.Fatal(err)
		}
		if i == 1 {
			sites[i].held.Close() // as a kill does
		}
	}
	if !safefile.Exists(sites[0].scratch) || safefile.Exists(sites[1].scratch) {
		t.Errorf("got %q, want the first and the last", scratchFolders())
	}
	plan, err := sites[2].Prepare(request("~/work", grant.Grant{}), "")
	if err != nil || plan.Policy.RuleFor(sites[0].scratch).Access != fence.Hidden {
		t.Errorf("another run's folder is not hidden: %v", err)
	}
	if sites[0].Close() != nil || sites[2].Close() != nil || len(scratchFolders()) > 0 {
		t.Errorf("%q are left", scratchFolders())
	}
}

func BenchmarkResolve(b *testing.B) {
	yard(b)
	r := request("~/work", grant.Grant{})
	for b.Loop() {
		if _, err := Resolve(r); err != nil {
			b.Fatal(err)
		}
	}
}
