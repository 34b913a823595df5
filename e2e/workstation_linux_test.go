package e2e

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"hmz.local/e2e/internal/registry"
	"hmz.local/e2e/internal/rig"
	"hmz.local/sdk/plugin/sandbox"
)

// A workstation is a developer's home with real toolchains, which are set up to
// use a registry on the loopback. The project is ~/work, and $WORK names it.
type workstation struct {
	*yard
	registry *registry.Server
	tools    string // the .tools folder
}

// forEachUser runs test as this user, as an ordinary one, and with namespaces denied.
func forEachUser(t *testing.T, test func(*testing.T, fenceMode)) {
	inEachMode(t, func(t *testing.T, mode fenceMode) {
		t.Parallel()
		test(t, mode)
	}, "with EPERM for namespaces")
}

// newWorkstation needs the named programs of `make tools`.
func newWorkstation(t *testing.T, mode fenceMode, programs ...string) *workstation {
	t.Helper()
	for _, program := range programs {
		sandbox.Program(t, program)
	}
	tools, err := filepath.EvalSymlinks(filepath.Join(sandbox.Program(t, "pre-commit"), "../.."))
	if err != nil {
		t.Fatal(err)
	}
	goTool, err := exec.LookPath("go")
	if err != nil {
		t.Fatal(err)
	}
	w := &workstation{yard: &yard{Project: rig.New(t), t: t, mode: mode}, tools: tools}
	w.registry = registry.Start(t, registry.Sources{
		Tools:        tools,
		SitePackages: filepath.Join(tools, "pre-commit/lib/python3.13/site-packages"),
		Maven:        "/usr/share/maven-repo",
	})
	w.Dir = filepath.Join(w.Home, "work")
	w.Setenv("WORK", w.Dir)
	w.Setenv("TOOLS", tools)
	w.Setenv("REGISTRY", w.registry.URL)
	w.Setenv("CGO_ENABLED", "0")
	w.export("PATH=$TOOLS/bin:$TOOLS/pre-commit/bin:$PATH:" + filepath.Dir(goTool))
	// Go makes its modules read-only.
	t.Cleanup(func() { _ = exec.Command("chmod", "-R", "u+w", w.Home).Run() })
	w.unpack("home")
	return w
}

// export sets variables, given as NAME=VALUE. A value may name other variables.
func (w *workstation) export(variables ...string) {
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		w.Setenv(name, os.Expand(value, w.Getenv))
	}
}

// unpack writes the files of archives in testdata/projects into the home.
func (w *workstation) unpack(archives ...string) {
	w.t.Helper()
	for _, name := range archives {
		archive, err := txtar.ParseFile(filepath.Join("testdata/projects", name+".txtar"))
		if err != nil {
			w.t.Fatal(err)
		}
		for _, file := range archive.Files {
			w.Write("../"+file.Name, strings.ReplaceAll(string(file.Data), "@REGISTRY@", w.registry.URL))
		}
	}
	w.handOver(w.Home, w.Getenv("TMPDIR"))
}

// handOver gives paths to the workstation's user.
func (w *workstation) handOver(paths ...string) {
	w.t.Helper()
	if w.mode.stranger {
		owner := strconv.Itoa(strangerID)
		w.must(w.Exec("chown", append([]string{"-hR", owner + ":" + owner}, paths...)...))
	}
}

// showTools runs a command as user $3, who cannot enter the folder $1. In a mount
// namespace of its own, it shows that user the tools, $2, and nothing else there.
const showTools = `exec 3<"$2"
mount -t tmpfs -o mode=755 none "$1"
mkdir -p "$2"
mount --no-canonicalize --bind /proc/self/fd/3 "$2"
user=$3
shift 3
exec setpriv --reuid="$user" --regid="$user" --clear-groups "$@" 3<&-`

// command returns a command of the workstation's user.
func (w *workstation) command(argv ...string) *exec.Cmd {
	closed := ""
	for dir := w.tools; dir != "/"; dir = filepath.Dir(dir) {
		if info, err := os.Stat(dir); err == nil && info.Mode()&0o001 == 0 {
			closed = dir
		}
	}
	if !w.mode.stranger || closed == "" {
		return w.asUser(w.Exec(argv[0], argv[1:]...))
	}
	return w.Exec("unshare", append([]string{"--mount", "sh", "-ec", showTools, "sh", closed, w.tools, strconv.Itoa(strangerID)}, argv...)...)
}

// shell runs a script with no fence. It must succeed.
func (w *workstation) shell(script string) string {
	w.t.Helper()
	return w.must(w.command("sh", "-ec", script))
}

// hmz runs `hmz exec --json args...`.
func (w *workstation) hmz(args ...string) rig.Result {
	w.t.Helper()
	return w.Wait(w.command(slices.Concat(w.mode.denier, []string{filepath.Join(rig.Bin(), "hmz"), "exec", "--json"}, args)...))
}

// notTheUsers are the entries of the home that a run may change.
var notTheUsers = []string{"work", ".hmz", ".hmz-scripted", ".claude", ".claude.json"}

// homeFiles returns a digest of each file in the home that no run may change.
func (w *workstation) homeFiles() map[string]string {
	w.t.Helper()
	entries, err := os.ReadDir(w.Home)
	if err != nil {
		w.t.Fatal(err)
	}
	var roots []string
	for _, entry := range entries {
		if !slices.Contains(notTheUsers, entry.Name()) {
			roots = append(roots, filepath.Join(w.Home, entry.Name()))
		}
	}
	return w.digests(roots)
}

// belongings adds the project's ignored files, which work in a copy may not change.
func (w *workstation) belongings() map[string]string {
	w.t.Helper()
	var roots []string
	for ignored := range strings.Lines(w.shell("git ls-files --others --ignored --exclude-standard --directory")) {
		roots = append(roots, filepath.Join(w.Dir, strings.TrimSpace(ignored)))
	}
	all := w.homeFiles()
	maps.Copy(all, w.digests(roots))
	return all
}

func (w *workstation) digests(roots []string) map[string]string {
	w.t.Helper()
	digests := map[string]string{}
	for _, root := range roots {
		err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			digests[path], err = digestOfEntry(path, entry)
			return err
		})
		if err != nil {
			w.t.Fatal(err)
		}
	}
	return digests
}

func digestOfEntry(path string, entry fs.DirEntry) (string, error) {
	info, err := entry.Info()
	if err != nil {
		return "", err
	}
	if !info.Mode().IsRegular() {
		target, _ := os.Readlink(path) // empty for what is no link
		return fmt.Sprint(info.Mode(), target), nil
	}
	content, err := os.ReadFile(path)
	return fmt.Sprintf("%s %x", info.Mode(), sha256.Sum256(content)), err
}

// wantSame fails the test if two sets of digests of the user's files differ.
func (w *workstation) wantSame(before, after map[string]string) {
	w.t.Helper()
	all := maps.Clone(before)
	maps.Copy(all, after)
	var changed []string
	for _, path := range slices.Sorted(maps.Keys(all)) {
		if before[path] != after[path] {
			changed = append(changed, path)
		}
	}
	if len(changed) > 0 {
		w.t.Errorf("%d of the user's own files changed, such as %q", len(changed), changed[:min(len(changed), 5)])
	}
}
