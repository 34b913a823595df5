package machine

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/machine/fence"
)

// Facts describe a machine.
type Facts struct {
	Name     string   // what messages call it; "" for the local machine
	Platform string   // as GOOS/GOARCH
	Root     bool     // hmz runs there as the superuser
	Self     string   // the path of hmz there, or of the program that embeds it
	Grafts   bool     // its fences can show a folder at another path
	Env      []string // the variables that hmz has there
	Store    string   // the folder of its clones, scratch folders and worktrees
	// Homes is a folder for the homes of CLIs, which is deleted when the run gives the
	// machine back. It is "" on the local machine, where each account has its own home.
	Homes string
}

// Self returns [Facts.Self] of a machine.
func Self(ctx context.Context, on Machine) (string, error) {
	facts, err := on.Facts(ctx)
	return facts.Self, err
}

// IsLocal implements [Machine].
func (Local) IsLocal() bool { return true }

// Drops implements [Machine].
func (Local) Drops() int { return 0 }

// Facts implements [Machine].
func (Local) Facts(context.Context) (Facts, error) {
	home, err := paths.Home()
	if err != nil {
		return Facts{}, err
	}
	self, _ := os.Executable() // whatever needs it will fail to start
	return Facts{
		Platform: runtime.GOOS + "/" + runtime.GOARCH,
		Root:     os.Geteuid() == 0,
		Self:     self,
		Grafts:   fence.Probe().Namespaces,
		Env:      os.Environ(),
		Store:    fence.Resolved(filepath.Join(home, "envs")),
	}, nil
}

// Find implements [Machine]. It skips the relative folders of pathList.
func (Local) Find(_ context.Context, program, pathList string) (path, resolved string, err error) {
	dirs := filepath.SplitList(pathList)
	if strings.HasPrefix(program, "/") {
		dirs = []string{"/"}
	}
	for _, dir := range dirs {
		if path, err := exec.LookPath(filepath.Join(dir, program)); err == nil && filepath.IsAbs(dir) {
			resolved, err := filepath.EvalSymlinks(path)
			return path, resolved, err
		}
	}
	return "", "", nil
}

// Forward implements [Machine]. A local process needs no forwarding.
func (Local) Forward(_ context.Context, address string) (string, error) { return address, nil }

// Send implements [Machine]. The program is here already.
func (Local) Send(_ context.Context, path, _ string) (string, error) { return path, nil }
