package e2e

import (
	"crypto/sha256"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"hmz.local/e2e/internal/rig"
	"hmz.local/sdk/plugin/sandbox"
)

var dist = flag.String("dist", "", "the folder of release 1.2.3, for TestInstall")

// TestInstall installs hmz in each way into an empty root. A private mount
// namespace then lays that root's /usr over the machine's, for an ordinary user.
func TestInstall(t *testing.T) {
	if *dist == "" {
		t.Skip("`make test-install` runs this")
	}
	if os.Geteuid() != 0 {
		t.Fatal("only root can install a package and be another user")
	}
	needPrograms(t, "dpkg", "rpm", "man", "zsh", "fish")
	release := filepath.Join(*dist, "hmz_1.2.3_linux_"+runtime.GOARCH)
	const (
		dpkg    = `dpkg --root "$ROOT" --force-script-chrootless --log "$ROOT/log"` // the root has no shell
		install = dpkg + ` --path-include '*' --install "$RELEASE.deb"`
		profile = `"$ROOT/etc/apparmor.d/hmz"`
	)
	for _, way := range []struct{ name, script, prefix, installedBy, remove string }{
		{
			name: "deb", prefix: "/usr", installedBy: "apt\n",
			script: `mkdir -p "$ROOT/var/lib/dpkg" "$ROOT/etc/apparmor.d/abi" && ` + install + ` && test ! -L ` + profile + // AppArmor 3 could not parse it
				` && touch "$ROOT/etc/apparmor.d/abi/4.0" && ` + install + ` && test -f "$ROOT$(readlink ` + profile + `)"`,
			remove: dpkg + ` --remove hmz && test ! -L ` + profile,
		},
		{
			name: "rpm", prefix: "/usr", installedBy: "dnf\n",
			script: `rpm --root "$ROOT" --install "$RELEASE.rpm" && rpm --root "$ROOT" --verify hmz`,
			remove: `rpm --root "$ROOT" --erase hmz`,
		},
		{
			name: "archive", prefix: "/usr/local",
			script: `mkdir -p "$ROOT/usr/local" && tar -xf "$RELEASE.tar.gz" --strip-components=1 -C "$ROOT/usr/local"`,
			remove: `make -C "$CHECKOUT" uninstall DESTDIR="$ROOT"`,
		},
		{
			name: "clone", prefix: "/usr/local",
			script: `umask 077 && git clone --quiet "file://$CHECKOUT" clone && make -C clone install DESTDIR="$ROOT" VERSION=1.2.3 ADAPTERS=claude && rm -rf clone`,
			remove: `make -C "$CHECKOUT" uninstall DESTDIR="$ROOT"`,
		},
	} {
		t.Run(way.name, func(t *testing.T) {
			p, root := newClaudeProject(t), sandbox.TempDir(t)
			asRoot := func(script string) string {
				t.Helper()
				cmd := exec.CommandContext(t.Context(), "sh", "-c", script)
				// The tester's own environment, for the sake of Go's caches.
				cmd.Dir = t.TempDir()
				cmd.Env = append(os.Environ(), "GOPROXY=off", "ROOT="+root, "RELEASE="+release, "CHECKOUT="+rig.Checkout())
				output, err := cmd.CombinedOutput()
				if err != nil {
					t.Fatalf("%s: %v\n%s", script, err, output)
				}
				return string(output)
			}
			asRoot(way.script)
			if marker, _ := os.ReadFile(root + way.prefix + "/share/hmz/installed-by"); string(marker) != way.installedBy {
				t.Errorf("installed by %q, want %q", marker, way.installedBy)
			}
			asRoot(`cmp "$CHECKOUT/core/internal/machine/fence/apparmor/hmz" "$ROOT` + way.prefix + `/share/hmz/apparmor/hmz"`)
			useInstalled(p, root, way.prefix, way.name != "rpm")
			asRoot(way.remove)
			if left := asRoot(`find "$ROOT" -path "$ROOT/usr/*" -type f`); left != "" {
				t.Errorf("removing it left:\n%s", left)
			}
		})
	}
	t.Run("checksums", func(t *testing.T) { wantChecksums(t, release+".tar.gz") })
}

// useInstalled runs rlar, the runners, man and the shells as nobody, who sees root's /usr.
// The rpm has zsh's completion where Debian's zsh does not look.
func useInstalled(p *claudeProject, root, prefix string, zshFinds bool) {
	t := p.t
	p.Setenv("PATH", "/usr/local/bin:/usr/bin:/bin")
	p.Setenv("XDG_DATA_DIRS", "/usr/local/share:/usr/share") // as a desktop sets it, for fish
	nobody := p.Exec("true")
	p.runAs(nobody, 65534)
	asUser := func(argv ...string) rig.Result {
		const enter = `mount -t overlay -o "ro,lowerdir=$0/usr:/usr" overlay /usr && exec setpriv --reuid 65534 --regid 65534 --clear-groups "$@"`
		cmd := p.Exec("unshare", append([]string{"--mount", "sh", "-c", enter, root}, argv...)...)
		cmd.Env = nobody.Env
		return p.Wait(cmd)
	}

	run := p.finished(asUser("hmz", "exec", "--json", "-f", "rlar", "-a", "claude", "-p", "check=test -s uid.txt", "RUN<<id -u > uid.txt>> SAY<<written>>"), 0)
	if ended := run.ended(); ended.How != "done" || ended.Value != "approved" || p.Read("uid.txt") != "65534\n" {
		t.Errorf("ended %+v, as user %q", ended, p.Read("uid.txt"))
	}
	p.Write("answer.js", "export const meta = {name: 'answer', description: 'Answers.'}\nreturn 6 * 7\n")
	checks := map[string]string{
		"hmz exec --json -f ./answer.js -a claude 2>/dev/null": `"value":42`,
		"hmz-runner-python manifest":                           `"name":"python"`,
		"command -v hmz-plugin-claude":                         prefix + "/bin/hmz-plugin-claude",
		"hmz-forge --version":                                  "hmz-forge 1.2.3",
		"hmz --version":                                        "hmz 1.2.3",
		"man --warnings hmz-exec":                              "--task-file FILE",
		`fish -c 'complete -C "hmz flowve"'`:                   "flowverse",
		"bash -c '. " + prefix + "/share/bash-completion/completions/hmz; complete -p hmz'": "_hmz",
	}
	if zshFinds {
		checks[`zsh -fc 'autoload compinit; compinit -D; echo $_comps[hmz]'`] = "_hmz"
	}
	for script, want := range checks {
		if got := asUser("sh", "-c", script); !strings.Contains(got.Stdout, want) || got.Stderr != "" {
			t.Errorf("%s: got %+v, want %q", script, got, want)
		}
	}
}

func wantChecksums(t *testing.T, archive string) {
	check := exec.CommandContext(t.Context(), "sha256sum", "--check", "checksums.txt")
	check.Dir = *dist
	if output, err := check.CombinedOutput(); err != nil || strings.Count(string(output), ": OK") != 4 {
		t.Errorf("sha256sum: %v; want the binary, the archive and two packages:\n%s", err, output)
	}
	var feed struct {
		Version  string
		Archives map[string]struct{ URL, SHA256 string }
	}
	text, _ := os.ReadFile(filepath.Join(*dist, "releases.json"))
	content, _ := os.ReadFile(archive)
	err := json.Unmarshal(text, &feed)
	if entry := feed.Archives["linux-"+runtime.GOARCH]; err != nil || feed.Version != "1.2.3" ||
		entry.URL != filepath.Base(archive) || entry.SHA256 != fmt.Sprintf("%x", sha256.Sum256(content)) {
		t.Errorf("releases.json (%v) does not describe %s:\n%s", err, archive, text)
	}
}
