package mirror

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"hmz.local/core/internal/machine"
)

// A rig is a workdir and its mirror, with the test binary as both ends.
type rig struct {
	*testing.T
	*Mirror
	config      Config
	home        string
	here, there string
}

func newRig(t *testing.T) *rig {
	r := &rig{T: t, home: t.TempDir(), here: t.TempDir(), there: t.TempDir()}
	r.config = Config{Target: "ssh://box/work", Dir: r.here, Near: r.starter(r.home, nil), Far: r.starter(r.there, nil)}
	return r
}

func (r *rig) starter(dir string, adjust func(*machine.Command)) func(context.Context, []string) (machine.Process, error) {
	self, err := os.Executable()
	r.must(err)
	return func(ctx context.Context, args []string) (machine.Process, error) {
		command := machine.Command{Argv: append([]string{self}, args...), Dir: dir, Env: []string{"HOME=" + r.home}, Stderr: os.Stderr}
		if adjust != nil {
			adjust(&command)
		}
		return machine.Local{}.Start(ctx, command)
	}
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) open() *rig {
	r.Helper()
	m, err := Open(r.Context(), r.config)
	r.must(err)
	r.Mirror = m
	r.Cleanup(func() { m.Close(false) })
	return r
}

func (r *rig) sync() string {
	r.Helper()
	notices, err := r.Sync(r.Context(), false)
	r.must(err)
	return strings.Join(notices, "\n")
}

func (r *rig) write(dir, name, text string) {
	r.Helper()
	r.must(os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
	r.must(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
}

func (r *rig) expect(dir, name, want string) {
	r.Helper()
	if got, err := os.ReadFile(filepath.Join(dir, name)); err != nil || string(got) != want {
		r.Fatalf("%s has %d bytes, %.60q (%v); want %d, %.60q", name, len(got), got, err, len(want), want)
	}
}

func (r *rig) expectNone(dir, name string) {
	r.Helper()
	if _, err := os.Lstat(filepath.Join(dir, name)); !os.IsNotExist(err) {
		r.Fatalf("%s is in %s (%v)", name, dir, err)
	}
}

// A state is an entry's mode, and its link or the start and size of its content.
type state struct {
	mode fs.FileMode
	text string
}

func (r *rig) survey(dir string) map[string]state {
	r.Helper()
	all := map[string]state{}
	r.must(filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == dir {
			return err
		}
		info, err := entry.Info()
		r.must(err)
		s := state{mode: info.Mode()}
		if entry.Type() == fs.ModeSymlink {
			s.mode = fs.ModeSymlink
			s.text, err = os.Readlink(name)
		} else if entry.Type().IsRegular() {
			var content []byte
			content, err = os.ReadFile(name)
			s.text = fmt.Sprintf("%.20q %d", content, len(content))
		}
		all[name[len(dir)+1:]] = s
		return err
	}))
	return all
}

func (r *rig) expectEqual() {
	r.Helper()
	if here, there := r.survey(r.here), r.survey(r.there); !maps.Equal(here, there) {
		r.Fatalf("the trees differ:\nhere  %v\nthere %v", here, there)
	}
}

func large(start string) string { return start + strings.Repeat(".", eagerSize) }

func sparse(info fs.FileInfo) bool {
	return info.Size() > eagerSize && info.Sys().(*syscall.Stat_t).Blocks < 64
}
