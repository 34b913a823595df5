package environment

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"golang.org/x/crypto/blake2b"

	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/copies"
	"hmz.local/sdk/plugin/failure"
)

// The folders that hold what is derived from one working directory.
const (
	Clones    = "clones"
	Scratches = "scratch"
	Worktrees = "worktrees"
)

// The folders of a store that belong to no one working directory.
const (
	Instances = "instances"
	Trials    = "verify"
)

// Place returns where the clone or the scratch folder with that id lies.
func (e *Environment) Place(folder, id string) string {
	return path.Join(e.folder(folder), nameFor(id))
}

func nameFor(id string) string { return slug(id, 40) + "-" + digest(id) }

func (e *Environment) folder(name string) string {
	return path.Join(e.Store, family(e.Dir), name)
}

// family names the folder of all that is derived from dir.
func family(dir string) string { return slug(path.Base(dir), 32) + "-" + digest(dir) }

// slug leaves no dot, so that no name can pass for another's .lock or .part.
func slug(text string, length int) string {
	text = strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '_' {
			return r
		}
		return '-'
	}, text)
	return text[:min(len(text), length)]
}

func digest(text string) string {
	sum := blake2b.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:6])
}

// Hold keeps other runs from the folder at root until the result is closed.
func (e *Environment) Hold(ctx context.Context, root string) (io.Closer, error) {
	if err := e.shell(ctx, `umask 077; mkdir -p "$1"`, path.Dir(root)); err != nil {
		return nil, err
	}
	dir, err := e.Machine.OpenDir(path.Dir(root))
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	lock, err := dir.Lock(path.Base(root) + ".lock")
	if errors.Is(err, machine.ErrLocked) {
		return nil, failure.New(failure.Contended, "another run is using %s; wait for it to end, or use another id", root)
	}
	return lock, err
}

// Empty deletes the held folder at root, with what a killed run left beside it.
// It is renamed first, so that half of one is never taken for a whole.
func (e *Environment) Empty(ctx context.Context, root string) error {
	return e.shell(ctx, purge+`
		purge "$1".part.*
		[ ! -e "$1" ] || mv "$1" "$2"
		purge "$2" "$3"`, root, fmt.Sprintf("%s.part.gone.%d", root, os.Getpid()), copies.SideOf(e.Store, root))
}

// SetAside moves the held folder at root out of the way, and says where to.
func (e *Environment) SetAside(ctx context.Context, root, label string) (string, error) {
	aside := root + ".before-" + label
	return aside, e.shell(ctx, `mv "$1" "$2"`, root, aside)
}

// Destroy deletes the held folder at root, and its lock file.
func (e *Environment) Destroy(ctx context.Context, root string) error {
	err := e.Empty(ctx, root)
	if err == nil {
		err = e.shell(ctx, `rm -f "$1.lock"`, root)
	}
	if err != nil {
		return fmt.Errorf("cannot remove %s: %w", root, err)
	}
	return nil
}

// Scratch makes the held folder at root, unless it is there.
func (e *Environment) Scratch(ctx context.Context, root string) (*Environment, error) {
	return e.At(root, true), e.cannot("make a scratch folder for", e.shell(ctx, `mkdir -p "$1"`, root))
}

func randomHex(bytes int) string {
	random := make([]byte, bytes)
	rand.Read(random)
	return fmt.Sprintf("%x", random)
}
