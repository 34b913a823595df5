package workcopy

import (
	"context"
	"errors"
	"io"
	"path"
	"slices"
	"strings"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/env/git"
	"hmz.local/core/internal/machine/copies"
)

// packScript writes an archive of those of some paths that exist.
const packScript = `
	for name; do
		shift
		if [ -e "$name" ] || [ -L "$name" ]; then set -- "$@" "$name"; fi
	done
	exec tar -cf - -T /dev/null "$@"`

// unpackScript replaces some paths with the archive on its input. A folder that is a
// mount can only be emptied.
const unpackScript = `rm -rf "$@" 2>/dev/null; tar -xof -`

// Borrow replaces some files and folders of a copy with those of source, ignored or not.
// One that source lacks is removed.
func Borrow(ctx context.Context, e *environment.Environment, source *environment.Environment, paths []string) error {
	if !e.Derived {
		return e.Cannot("bring files into", ErrNoCopy)
	}
	const atOnce = 200 // well within any limit on a command's length
	for chunk := range slices.Chunk(paths, atOnce) {
		var names []string
		for _, name := range chunk {
			inside := strings.HasPrefix(path.Join(e.Dir, name), e.Root+"/")
			if path.IsAbs(name) || !inside {
				return e.Cannot("bring files into", errors.New(git.QuoteNames([]string{name})+" is not a relative path inside it"))
			}
			names = append(names, strings.TrimPrefix(path.Join(e.Dir, name), e.Root+"/"))
		}
		if err := receive(ctx, e, source, names); err != nil {
			return e.Cannot("bring files into", err)
		}
	}
	return nil
}

// receive copies paths, which are from the top of both copies, through tar.
func receive(ctx context.Context, e *environment.Environment, source *environment.Environment, names []string) error {
	for i, name := range names {
		names[i] = "./" + name
	}
	archive, packer := io.Pipe()
	packed := make(chan error)
	go func() {
		err := pack(ctx, atTop(source), names, atTop(e).Shown(), packer)
		packer.Close()
		packed <- err
	}()
	err := git.RunAsCommand(ctx, atTop(e), append([]string{"/bin/sh", "-c", unpackScript, "sh"}, names...), archive, io.Discard)
	archive.Close()
	return errors.Join(err, <-packed)
}

// pack writes an archive of some paths, for a copy whose commands see it at the folder to.
// A virtualenv that still named e would import e's code there.
func pack(ctx context.Context, e *environment.Environment, names []string, to string, out io.Writer) error {
	argv := append([]string{"/bin/sh", "-c", packScript, "sh"}, names...)
	if e.Shown() == to {
		return git.RunAsCommand(ctx, e, argv, nil, out)
	}
	archive, packer := io.Pipe()
	packed := make(chan error)
	go func() {
		err := git.RunAsCommand(ctx, e, argv, nil, packer)
		packer.Close()
		packed <- err
	}()
	err := copies.RelocateArchive(out, archive, e.Shown(), to)
	if err == nil {
		_, err = io.Copy(io.Discard, archive) // tar pads its output
	}
	archive.Close()
	return errors.Join(err, <-packed)
}

func atTop(e *environment.Environment) *environment.Environment { return e.At(e.Root, false) }
