package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"hmz.local/e2e/internal/rig"
	"hmz.local/sdk/plugin/sandbox"
	"hmz.local/sdk/plugin/testmodel"
)

// A releaseStage is a folder that each command sees at /mnt, as root. Records hold
// paths and the journal's checksums forbid rewriting them, so a release's home is
// written and opened at the same place. They also hold the host name and the names in /tmp, so the stage has its own of both.
type releaseStage struct {
	t       *testing.T
	project *rig.Project
	dir     string
	model   *testmodel.Server
}

func newReleaseStage(t *testing.T) *releaseStage {
	t.Helper()
	s := &releaseStage{t: t, project: rig.New(t), dir: sandbox.TempDir(t), model: startModel(t)}
	for _, folder := range []string{"bin", "tmp", "home", "project"} {
		must(t, os.Mkdir(filepath.Join(s.dir, folder), 0o755))
	}
	s.project.Env = []string{
		"PATH=/mnt/bin:/mnt/home/bin:/usr/local/bin:/usr/bin:/bin", "HOME=/mnt/home", "TMPDIR=/mnt/tmp",
		"HUMANIZE_PRICES=off", "MODEL_URL=" + s.model.URL,
	}
	if tried := s.project.Wait(s.command("true")); tried.Code != 0 && os.Getenv("CI") != "true" {
		t.Skip("no private mount namespace: ", tried.Stderr)
	}
	return s
}

func (s *releaseStage) command(argv ...string) *exec.Cmd {
	const enter = `hostname stage && mount --bind "$1" "$2/bin" && mount --rbind "$2" /mnt && mount -t tmpfs tmpfs /tmp && cd /mnt/project && shift 2 && exec "$@"`
	return s.project.Exec("unshare", slices.Concat([]string{"--map-root-user", "--mount", "--uts", "sh", "-c", enter, "sh", rig.Bin(), s.dir}, argv)...)
}

// run returns the output of a command that must succeed.
func (s *releaseStage) run(argv ...string) string {
	s.t.Helper()
	ran := s.project.Wait(s.command(argv...))
	if ran.Code != 0 {
		s.t.Fatalf("%.200q: exit code %d\n%s\n%s", argv, ran.Code, ran.Stdout, ran.Stderr)
	}
	return ran.Stdout
}

// releaseListing has the kind, mode and time of each file, link and folder, which git does not keep.
const releaseListing = "files.txt"

// committable renames what git would refuse to hold, or would obey.
func committable(path string) string { return strings.ReplaceAll(path, "/.git", "/dot-git") }

// save copies the home and the workspace into a release's folder.
func (s *releaseStage) save(release string) {
	var listing strings.Builder
	for _, top := range []string{"home", "project"} {
		must(s.t, fs.WalkDir(os.DirFS(s.dir), top, func(path string, entry fs.DirEntry, err error) error {
			must(s.t, err)
			info, err := entry.Info()
			must(s.t, err)
			kind := "folder"
			if entry.Type() == fs.ModeSymlink {
				kind = "link"
				target, err := os.Readlink(filepath.Join(s.dir, path))
				must(s.t, err)
				putReleased(s.t, release, committable(path), []byte(target))
			} else if !entry.IsDir() {
				kind = "file"
				content, err := os.ReadFile(filepath.Join(s.dir, path))
				must(s.t, err)
				putReleased(s.t, release, committable(path), content)
			}
			fmt.Fprintf(&listing, "%s %o %d %q\n", kind, info.Mode().Perm(), info.ModTime().UnixNano(), path)
			return nil
		}))
	}
	putReleased(s.t, release, releaseListing, []byte(listing.String()))
}

// restore undoes save.
func (s *releaseStage) restore(release string) {
	for line := range strings.Lines(string(released(s.t, release, releaseListing))) {
		var (
			kind, path string
			mode       fs.FileMode
			changed    int64
		)
		_, err := fmt.Sscanf(line, "%s %o %d %q", &kind, &mode, &changed, &path)
		must(s.t, err)
		target := filepath.Join(s.dir, path)
		switch kind {
		case "link":
			must(s.t, os.Symlink(string(released(s.t, release, committable(path))), target))
			continue
		case "folder":
			must(s.t, os.MkdirAll(target, mode))
		default:
			must(s.t, os.WriteFile(target, released(s.t, release, committable(path)), mode))
		}
		must(s.t, os.Chmod(target, mode))
		must(s.t, os.Chtimes(target, time.Time{}, time.Unix(0, changed)))
	}
}

func putReleased(t *testing.T, release, name string, content []byte) {
	t.Helper()
	path := filepath.Join(release, name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, content, 0o644))
}

func released(t *testing.T, release, name string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(release, name))
	must(t, err)
	return content
}
