package machine

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"

	"hmz.local/core/internal/fsutil/bundle"
)

// Carry copies the chosen files between two folders, which may be on different machines. It returns
// the names in choice that matched nothing.
func Carry(ctx context.Context, from, to Dir, choice bundle.Choice) (unmatched []string, err error) {
	r, w := io.Pipe()
	defer context.AfterFunc(ctx, func() { r.CloseWithError(context.Cause(ctx)) })()
	unpacked := make(chan error, 1)
	go func() {
		err := to.Unpack(r)
		if err == nil {
			_, err = io.Copy(io.Discard, r)
		}
		r.CloseWithError(err)
		unpacked <- err
	}()
	unmatched, err = from.Pack(w, choice)
	w.CloseWithError(err)
	unpackErr := <-unpacked
	return unmatched, cmp.Or(err, unpackErr)
}

// A Rule says what Sync does with the files that the target has already.
type Rule int

// The rules for [Sync].
const (
	Update Rule = iota // replace the files that differ
	Mirror             // as Update, and also remove the files that the source lacks
	TopUp              // replace only files that are shorter, as an older copy of a log is
)

// Sync carries only those of the chosen files that have changed.
func Sync(ctx context.Context, from, to Dir, choice bundle.Choice, rule Rule) error {
	choice.AnyLink = true
	wanted, err := from.List(choice)
	if err != nil {
		return err
	}
	present, err := to.List(choice)
	if err != nil {
		return err
	}
	extra := make(map[string]bundle.Entry, len(present))
	for _, entry := range present {
		extra[entry.Name] = entry
	}
	changed := bundle.Choice{Exact: true, AnyLink: true}
	for _, entry := range wanted {
		has, there := extra[entry.Name]
		delete(extra, entry.Name)
		mayReplace := rule != TopUp || !there || has.Type == tar.TypeReg && has.Size < entry.Size
		if has != entry && mayReplace {
			changed.Names = append(changed.Names, entry.Name)
		}
	}
	for _, entry := range slices.Backward(present) {
		if _, gone := extra[entry.Name]; gone && rule == Mirror {
			if err := to.RemoveAll(entry.Name); err != nil {
				return err
			}
		}
	}
	if len(changed.Names) > 0 {
		_, err = Carry(ctx, from, to, changed)
	}
	return err
}

// SyncFolders is [Sync] for folders given by path. It makes the target as [MakeDir] does, and does
// nothing if the source does not exist.
func SyncFolders(ctx context.Context, source Machine, from string, target Machine, to string, choice bundle.Choice, rule Rule) error {
	fromDir, err := source.OpenDir(from)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer fromDir.Close()
	toDir, err := MakeDir(target, to)
	if err != nil {
		return err
	}
	defer toDir.Close()
	return Sync(ctx, fromDir, toDir, choice, rule)
}

// MakeDir opens a folder. It first makes the folder and its parents if they are missing, with mode 0700.
func MakeDir(on Machine, name string) (Dir, error) {
	if dir, err := on.OpenDir(name); !errors.Is(err, fs.ErrNotExist) || name == "/" {
		return dir, err
	}
	parent, err := MakeDir(on, path.Dir(name))
	if err != nil {
		return nil, err
	}
	defer parent.Close()
	folder, err := bundle.Of(bundle.File{Name: path.Base(name), Mode: fs.ModeDir | 0o700})
	if err != nil {
		return nil, err
	}
	if err := parent.Unpack(folder); err != nil {
		return nil, err
	}
	return on.OpenDir(name)
}

// RemoveAll removes what is at a path, if anything is.
func RemoveAll(on Machine, name string) error {
	parent, err := on.OpenDir(path.Dir(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer parent.Close()
	return parent.RemoveAll(path.Base(name))
}

// WriteFiles puts files in a folder, which it makes as [MakeDir] does.
func WriteFiles(on Machine, folder string, all []bundle.File) error {
	stream, err := bundle.Of(all...)
	if err != nil {
		return err
	}
	dir, err := MakeDir(on, folder)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Unpack(stream)
}
