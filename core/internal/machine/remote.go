package machine

import (
	"context"
	"os"
)

// A Remote is a machine at the far end of a link, which is made again when it drops.
type Remote interface {
	Machine
	Facts(ctx context.Context) (Facts, error)
	// Forward returns an address on its loopback that leads to one on this machine's, while the link lasts.
	Forward(ctx context.Context, address string) (string, error)
	// Find seeks a program on a PATH, and returns its path before and after links; "" if there is none.
	Find(ctx context.Context, program, pathList string) (path, resolved string, err error)
	// Send copies a program of this machine's into its cache, unless it is there, and returns where.
	Send(ctx context.Context, path, name string) (sentTo string, err error)
	// Drops counts the links that have been lost.
	Drops() int
}

// Facts describe a remote machine.
type Facts struct {
	Name     string // for a person
	Platform string // as GOOS/GOARCH
	Root     bool
	Self     string   // the path of its hmz
	Grafts   bool     // its fences can show a folder at another path
	Env      []string // its own
	Store    string   // the folder of its clones, scratch folders and worktrees
	Homes    string   // a folder for CLIs' homes, which goes when the run gives the machine back
}

// Self returns the path of the program that serves a machine: hmz, or one that embeds it.
func Self(ctx context.Context, on Machine) (string, error) {
	if far, isFar := on.(Remote); isFar {
		facts, err := far.Facts(ctx)
		return facts.Self, err
	}
	return os.Executable()
}
