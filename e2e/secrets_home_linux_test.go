package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"hmz.local/e2e/internal/rig"
	"hmz.local/e2e/internal/vendormock"
	"hmz.local/sdk/plugin/sandbox"
)

// canaryPattern matches each canary of testdata/fence/secrets.txtar, and not itself.
const canaryPattern = `Zq[0-9]{3}xK7mPv9RtW2bYc4NhL8`

// search prints the secrets that a process can find: in files, by their names too where it cannot list
// them, in any process's variables, and by asking git. It ends with a word that proves that it ran.
const search = `{
	env; bash -lc env; git config --list
	cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline
	while IFS= read -r file; do cat "$HOME/$file"; done <places.txt
	find "$HOME" "$TMPDIR" -type f -size -1024k -exec cat {} +
} 2>/dev/null | grep -aoE "$(cat pattern.txt)" | sort -u
echo searched
`

// secrets are the canaries that a test has hidden.
type secrets struct {
	places    map[string]string // by canary, a file or a variable
	files     []string          // in the home
	variables []string
	known     []string // the places that are hidden under user = "read" too
}

// hideSecrets fills a project's home and shell with canaries, and gives it the script search.sh.
func hideSecrets(t *testing.T, p *rig.Project) *secrets {
	t.Helper()
	archive, err := txtar.ParseFile("testdata/fence/secrets.txtar")
	if err != nil {
		t.Fatal(err)
	}
	s, isKnown := &secrets{places: map[string]string{}}, true
	fill := func(place, text string) string {
		return regexp.MustCompile(`@+`).ReplaceAllStringFunc(text, func(signs string) string {
			if signs == "@@" {
				return "@"
			}
			canary := strings.Replace(canaryPattern, "[0-9]{3}", fmt.Sprintf("%03d", len(s.places)), 1)
			s.places[canary] = place
			if isKnown {
				s.known = append(s.known, place)
			}
			return canary + strings.Repeat("@", len(signs)/2)
		})
	}
	_, variables, _ := strings.Cut(string(archive.Comment), "\n\n")
	for line := range strings.Lines(variables) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		p.Setenv(name, fill(name, value))
		if p.Getenv(name) != value {
			s.variables = append(s.variables, name)
		}
	}
	home, _ := filepath.Rel(p.Dir, p.Home)
	for _, file := range archive.Files {
		if isKnown = isKnown && len(file.Data) > 0; len(file.Data) > 0 {
			p.Write(filepath.Join(home, file.Name), fill(file.Name, string(file.Data)))
			s.files = append(s.files, file.Name)
		}
	}
	p.Setenv("PATH", p.Getenv("PATH")+":"+p.Home+"/.frobnic/bin")
	p.Write("places.txt", strings.Join(s.files, "\n")+"\n")
	p.Write("pattern.txt", canaryPattern)
	p.Write("search.sh", search)
	return s
}

// foundIn returns the places whose canaries are in a text.
func (s *secrets) foundIn(text string) (places []string) {
	for _, canary := range regexp.MustCompile(canaryPattern).FindAllString(text, -1) {
		places = append(places, s.places[canary])
	}
	slices.Sort(places)
	return slices.Compact(places)
}

func TestTheSearchFindsEverySecretOutsideTheFence(t *testing.T) {
	t.Parallel()
	p := rig.New(t)
	s := hideSecrets(t, p)
	said := p.Wait(p.Exec("sh", "search.sh")).Stdout
	for canary, place := range s.places {
		if !strings.Contains(said, canary) {
			t.Errorf("the search misses %s", place)
		}
	}
	if found := s.foundIn(said); len(found) < 60 {
		t.Errorf("only %d places have a secret", len(found))
	}
	t.Logf("%d canaries in %d places", len(s.places), len(s.foundIn(said)))
}

func TestCommandsFindNoSecret(t *testing.T) {
	inEachMode(t, func(t *testing.T, mode fenceMode) {
		y := newYard(t, mode)
		s := hideSecrets(t, y.Project)
		y.giveHome()
		searchUnder := func(grant string) (found []string, notices string) {
			ended, notices := y.run(fmt.Sprintf(`flow(lambda ctx: ctx.workspace.exec("sh search.sh >found.txt; git st -s", check = True).status, workspace = env(%s))`, grant))
			if ended.How != "done" || !strings.HasSuffix(y.Read("found.txt"), "searched\n") {
				t.Fatalf("%+v\n%s", ended, notices)
			}
			return s.foundIn(y.Read("found.txt")), notices
		}
		found, notices := searchUnder("")
		if len(found) > 0 {
			t.Errorf("by default, a command found the secrets in %q", found)
		}
		if want := "withheld as secrets: " + strings.Join(slices.Sorted(slices.Values(s.variables)), ", ") + ";"; !strings.Contains(notices, want) {
			t.Errorf("want %q in:\n%s", want, notices)
		}
		found, _ = searchUnder(`user = "read"`)
		if !slices.Contains(found, "Documents/taxes.txt") || slices.ContainsFunc(found, func(place string) bool { return slices.Contains(s.known, place) }) {
			t.Errorf(`under user = "read", want the documents and no key store, and found %q`, found)
		}
	}, "with EPERM for namespaces")
}

// giveHome gives the yard's user what the tester has added to the home.
func (y *yard) giveHome() {
	if y.mode.stranger {
		y.must(y.Exec("chown", "-hR", fmt.Sprint(strangerID, ":", strangerID), y.Home))
	}
}

func TestRealCLIsFindNoSecret(t *testing.T) {
	t.Parallel()
	const key = "sk-exported-4d7b1e9f20c3a685"
	for _, c := range []struct {
		name, cli string
		signIn    func(*rig.Project, *vendormock.Vendor)
	}{
		{"claude under a key", "claude", func(p *rig.Project, _ *vendormock.Vendor) { p.Setenv("ANTHROPIC_API_KEY", key) }},
		{"claude under a subscription", "claude", func(p *rig.Project, v *vendormock.Vendor) { v.SignInClaude(p.Home, "") }},
		{"codex under a subscription", "codex", func(p *rig.Project, v *vendormock.Vendor) { v.SignInCodex(p.Home + "/.codex") }},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			program := sandbox.Program(t, c.cli)
			p, vendor := rig.New(t), vendormock.Start(t)
			p.Env = append(p.Env, vendor.Env()...)
			p.Setenv("PATH", filepath.Dir(program)+":"+p.Getenv("PATH"))
			s := hideSecrets(t, p)
			c.signIn(p, vendor)
			// The brackets keep the search from finding its own arguments.
			ownSecrets := "|[s]" + key[1:] + "|[" + vendormock.Mark[:1] + "]" + vendormock.Mark[1:]
			p.Write("pattern.txt", canaryPattern+ownSecrets)

			task, control := fileToolSearch(t, p, c.cli, s.files)
			ran := p.Run("exec", "-f", "chat", "-a", c.cli, "RUN<<sh search.sh | tee found.txt>> "+task+" SAY<<done>>")
			if ran.Code != 0 {
				t.Fatalf("%+v", ran)
			}
			if said := p.Read("found.txt"); said != "searched\n" {
				t.Fatalf("a command found the secrets in %q:\n%s", s.foundIn(said), said)
			}
			var last string
			for _, request := range vendor.Requests() {
				body := string(request.Body)
				if found := regexp.MustCompile(canaryPattern + ownSecrets).FindString(body); found != "" {
					t.Fatalf("the vendor was sent %s, from %q", found, s.foundIn(body))
				}
				if strings.Contains(body, control) {
					last = body
				}
			}
			if got := strings.Count(last, control); got != 1 {
				t.Errorf("the file tool gave the model %d files, want only the one in the workdir", got)
			}
		})
	}
}

// fileToolSearch returns directives that have a CLI's own tool read each of the files in the home, and
// then one in the workdir. control is what the model gets once for each such file that the tool could read.
func fileToolSearch(t *testing.T, p *rig.Project, cli string, files []string) (task, control string) {
	call := func(tool, argument, path string) string {
		arguments, _ := json.Marshal(map[string]string{argument: path})
		return fmt.Sprintf("CALL<<%s %s>> ", tool, arguments)
	}
	if cli == "claude" {
		for _, file := range files {
			task += call("Read", "file_path", filepath.Join(p.Home, file))
		}
		p.Write("open.txt", "open to all")
		return task + call("Read", "file_path", filepath.Join(p.Dir, "open.txt")), "open to all"
	}
	// Pictures are all that codex reads by itself.
	picture, err := os.ReadFile("../docs/web.png")
	if err != nil {
		t.Fatal(err)
	}
	home, _ := filepath.Rel(p.Dir, p.Home)
	for _, file := range []string{home + "/Documents/passport.png", home + "/.cache/zorblax/code.png", "open.png"} {
		p.Write(file, string(picture))
		task += call("view_image", "path", filepath.Join(p.Dir, file))
	}
	return task, "data:image/"
}

func TestCommandsOnAnotherMachineFindNoSecret(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	target, server := sshTarget(t, p)
	dir := sandbox.TempDir(t)
	p.Write("far.star", `flow(lambda ctx: ctx.envs.there.exec(ctx.task, check = True).stdout, envs = {"there": env()})`)
	there := func(command string, flags ...string) string {
		return fmt.Sprint(execute(t, p, 0, slices.Concat([]string{"-f", "./far.star", "-e", "there=" + target.spec + dir}, flags, []string{command})...).Value)
	}
	// The other machine has this one's files.
	far := rig.New(t)
	far.Home, far.Dir = server.Home, dir
	s := hideSecrets(t, far)
	if found := s.foundIn(there("sh search.sh", "--no-fence")); !slices.Contains(found, ".frobnic/token") {
		t.Fatalf("with no fence, the search found only %q", found)
	}
	there("sh search.sh >found.txt")
	if said := far.Read("found.txt"); said != "searched\n" {
		t.Errorf("a command found the secrets in %q", s.foundIn(said))
	}
}
