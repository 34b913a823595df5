package layout

import (
	"os"
	"strings"
	"testing"

	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/machine/fence"
)

// shows reports whether a process in the fence finds the user's own file at a path under the home.
func shows(plan *Plan, path string) bool {
	rule := plan.Policy.RuleFor(links{}.real(at("~/" + path)))
	return rule.Access != fence.Hidden && !rule.Empty && (rule.Access != fence.Read || rule.From == "")
}

func wantShown(t *testing.T, r Request, shown, hidden string) {
	t.Helper()
	plan, err := resolve(r, os.TempDir()+"/scratch", "", false, nil)
	if err != nil {
		t.Fatal(err)
	}
	for want, paths := range map[bool]string{true: shown, false: hidden} {
		for path := range strings.FieldsSeq(paths) {
			if shows(plan, path) != want {
				t.Errorf("%s: got %+v, want it shown: %t", path, plan.Policy.RuleFor(at("~/"+path)), want)
			}
		}
	}
}

// put is a shell function that makes files, with their folders.
const put = `put() { for f; do mkdir -p "$(dirname "$f")"; touch "$f"; chmod +x "$f"; done; }; `

func TestWhatToolsShows(t *testing.T) {
	for _, test := range []struct{ name, setup, variable, shown, hidden string }{
		{"caches", "put .cache/pip/a .cache/odd/a .local/bin/a .local/share/odd/a .cargo/bin/a go/pkg/a go/src/a .config/odd", "",
			".cache/pip/a .local/bin/a .cargo/bin/a go/pkg/a", ".cache/odd/a .local/share/odd/a .cargo/credentials.toml go/src/a .config/odd"},
		{"a variable that names the home", "put notes pkg/mod/a", "GOPATH=$HOME", "pkg/mod/a", "notes"},
		{"a variable that names a shared folder", "put .local/share/odd .local/lib/a", "npm_config_prefix=$HOME/.local", ".local/lib/a", ".local/share/odd"},
		{"a moved cache", "put ../cache/pip/a ../cache/odd", "XDG_CACHE_HOME=$HOME/../cache", "../cache/pip/a", "../cache/odd"},
		{"PATH", "put .odd/bin/a .odd/lib/a .odd/token env/bin/a env/pyvenv.cfg app/run app/.env; ln -s ~/app/run .odd/bin/run", "PATH=$PATH:$HOME/.odd/bin:$HOME/env/bin",
			".odd/bin/a .odd/lib/a env/pyvenv.cfg app/run", ".odd/token app/.env"},
		{"settings", "put dots/npmrc dots/other; ln -s dots/npmrc .npmrc; echo 'npmAuthToken: x' >.yarnrc.yml; put .editorconfig", "", ".npmrc .editorconfig", "dots/other .yarnrc.yml"},
		{"git", `put hooks/pre-commit ignore; printf '[core]\nhooksPath=~/hooks\nexcludesFile=~/ignore\n[include]\npath=keys\n' >.gitconfig; printf '[github]\ntoken=x\n' >keys`, "",
			"hooks/pre-commit ignore", "keys"},
		{"the CLI's links and scripts", `put dots/settings dots/token .own/a; ln -s ../dots/settings .own/settings; ln -s ../dots/token .own/other`, "", "dots/settings", "dots/token"},
		{"links", "put data/a .odd/token; ln -s ../data work/data; ln -s ../.odd work/odd; ln -s .. work/up", "", "data/a", ".odd/token other"},
		{"replaced modules", `put lib/go.mod papers/a; printf 'module a\nreplace (\nb => ../lib\nc => ../papers\n)\n' >work/go.mod`, "", "lib/go.mod", "papers/a"},
		{"dependencies of dependencies", `put one/a two/Cargo.toml; mkdir work/crate; echo 'a = { path = "../../one" }' >work/crate/Cargo.toml; echo 'path = "../two"' >one/Cargo.toml`, "", "one/a two/Cargo.toml", "other"},
		{"npm and Python", `put js/package.json py/setup.py; echo '{"a": "file:../js"}' >work/package.json; echo '-e ../py' >work/requirements.txt`, "", "js/package.json py/setup.py", "other"},
		{"a workspace above", `put lib/go.mod; printf 'use (\n./work\n./lib\n)\n' >go.work`, "", "go.work lib/go.mod", "other"},
		{"borrowed objects", "rm -rf work; git clone -q --shared other work", "", "other/.git/objects", "other/.git/config"},
	} {
		t.Run(test.name, func(t *testing.T) {
			yard(t)
			if name, value, found := strings.Cut(test.variable, "="); found {
				t.Setenv(name, os.ExpandEnv(value))
			}
			sh(t, put+test.setup)
			wantShown(t, request("~/work", grant.Grant{}), test.shown, test.hidden)
		})
	}
}

func TestWhatIsNamedIsShownUnlessItHoldsKeys(t *testing.T) {
	yard(t)
	sh(t, put+"put plan.md notes .ssh/id env/bin/python env/pyvenv.cfg; ln -s ../notes work/planted")
	wantShown(t, request("~/other", grant.Grant{Write: []string{"~/env"}}), "", "plan.md")
	r := request("~/other", grant.Grant{})
	r.Named, r.Written = []string{"~/plan.md", "~/.ssh/id", "~", "~/env/bin/python", "~/work/planted"}, []string{"~/work"}
	wantShown(t, r, "plan.md env/pyvenv.cfg", "notes .ssh/id")
}

func TestAPlantedPointerOpensNothingLater(t *testing.T) {
	const plant = `cd work; mkdir sub; ln -s ~/papers link; ln -s ~/papers sub/link; ln -s ~/papers/a .editorconfig
		printf 'module a\nreplace b => %s/lib\n' ~ | tee go.mod >sub/go.mod
		git add .; git -c user.name=t -c user.email=t@localhost commit -qm2; cd; `
	for _, test := range []struct{ name, then, workdir string }{
		{"in place", "", "~/work"},
		{"in a subfolder", "", "~/work/sub"},
		{"in a subfolder that is a repository", "git init -q work/sub", "~/work/sub"},
		{"with no repository", "rm -rf work/.git", "~/work/sub"},
		{"after a move", "mv work moved", "~/moved"},
		{"in a folder above", "mkdir all; mv work all", "~/all"},
		{"in a clone", "git clone -q work clone", "~/clone"},
		{"in a worktree", "git -C work worktree add -qd ../tree", "~/tree"},
	} {
		for _, level := range []grant.Level{grant.Tools, grant.None} {
			t.Run(test.name+" after "+string(level), func(t *testing.T) {
				yard(t)
				sh(t, put+"put papers/a lib/go.mod")
				wantShown(t, request("~/work", grant.Grant{User: level}), "", "papers/a")
				sh(t, plant+test.then)
				wantShown(t, request(test.workdir, grant.Grant{}), "", "papers/a lib/go.mod")
			})
		}
	}
}

func TestABelievedLinkCannotBeTurned(t *testing.T) {
	yard(t)
	sh(t, put+"put data/a papers/a; ln -s ../data work/link")
	wantShown(t, request("~/work", grant.Grant{}), "data/a", "papers/a")
	sh(t, "ln -sfn ../papers work/link")
	wantShown(t, request("~/work", grant.Grant{}), "", "data/a papers/a")
}

func TestTheScriptsOfACLIsSettingsAreShown(t *testing.T) {
	yard(t)
	sh(t, put+`put .own/a hook.sh server/dist/main.js server/package.json server/.env denied.sh; touch notes
		echo '{"hooks": [{"command": "sh ~/hook.sh ~/notes"}],
		"args": ["$HOME/server/dist/main.js"],
		"deny": ["Read(~/denied.sh)"]}' >.own/settings.json`)
	r := request("~/work", grant.Grant{})
	r.CLI.Config = []string{"home/settings.json"}
	wantShown(t, r, "hook.sh server/dist/main.js server/package.json", "server/.env notes denied.sh")
}
