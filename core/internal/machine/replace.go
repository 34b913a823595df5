package machine

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path"
	"syscall"

	"golang.org/x/sync/errgroup"

	"hmz.local/core/internal/fsutil/atomicfile"
)

// An Heir is a new file, Name, that is about to replace the file Of.
type Heir struct {
	Name, Of string
	Mode     fs.FileMode
}

// parallelSyncs is how many files are synced at once, so that the disk can combine their writes.
const parallelSyncs = 16

func (d localDir) Inherit(heirs []Heir) error {
	for _, heir := range heirs {
		file, err := openUnlinked(d.Root, heir.Name)
		if err != nil {
			return err
		}
		err = errors.Join(inherit(file, d.Root, heir.Of, heir.Mode), file.Close())
		if err != nil {
			return err
		}
	}
	return nil
}

func inherit(heir *os.File, in *os.Root, of string, mode fs.FileMode) error {
	if old, err := openUnlinked(in, of); err == nil {
		atomicfile.Inherit(heir, old)
		old.Close()
	}
	return heir.Chmod(mode)
}

func (d localDir) Sync(names []string) error {
	all := map[string]bool{".": true}
	for _, name := range names {
		for name = path.Clean(name); !all[name] && name != "/"; name = path.Dir(name) {
			all[name] = true
		}
	}
	var syncing errgroup.Group
	syncing.SetLimit(parallelSyncs)
	for name := range all {
		syncing.Go(func() error { return syncOne(d.Root, name) })
	}
	return syncing.Wait()
}

// syncOne syncs a file. It skips one that cannot be opened, such as a link or a file that was deleted.
func syncOne(in *os.Root, name string) error {
	file, err := openUnlinked(in, name)
	if err != nil {
		return nil //nolint:nilerr // what cannot be opened is skipped
	}
	return errors.Join(atomicfile.Sync(file), file.Close())
}

// errSwapped reports a name that another process has replaced since it was looked at.
var errSwapped = errors.New("it was replaced while it was being opened; try again")

// openUnlinked opens name for reading. It fails if name is a symbolic link, and does not block on a named pipe.
func openUnlinked(in *os.Root, name string) (*os.File, error) {
	named, err := in.Lstat(name)
	if err != nil {
		return nil, err
	}
	if named.Mode()&fs.ModeSymlink != 0 {
		return nil, errSwapped
	}
	file, err := in.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if opened, _ := file.Stat(); !os.SameFile(named, opened) {
		file.Close()
		return nil, errSwapped
	}
	return file, nil
}

// enter opens a folder by a path that has no link in it, and fails if one has appeared.
// With mayMake it makes the folders that are missing, and syncs them.
func enter(top *os.Root, name string, mayMake bool) (*os.Root, error) {
	if name == "." {
		return top.OpenRoot(".")
	}
	parent, err := enter(top, path.Dir(name), mayMake)
	if err != nil {
		return nil, err
	}
	defer parent.Close()
	name = path.Base(name)
	if mayMake {
		err = parent.Mkdir(name, 0o777)
		if err == nil {
			err = syncOne(parent, ".")
		}
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
	}
	named, err := parent.Lstat(name)
	if err != nil {
		return nil, err
	}
	if !named.IsDir() {
		return nil, syscall.ENOTDIR
	}
	folder, err := parent.OpenRoot(name)
	if err != nil {
		return nil, err
	}
	if opened, _ := folder.Stat("."); !os.SameFile(named, opened) {
		folder.Close()
		return nil, errSwapped
	}
	return folder, nil
}

// replace is [Dir.WriteFile] for a path that has no link in it.
func replace(top *os.Root, name string, content []byte) error {
	folder, err := enter(top, path.Dir(name), true)
	if err != nil {
		return err
	}
	defer folder.Close()
	name = path.Base(name)
	part := "." + rand.Text()[:12] + ".hmz-tmp"
	err = writePart(folder, part, name, content)
	if err == nil {
		err = folder.Rename(part, name)
	}
	if err != nil {
		_ = folder.Remove(part)
		return err
	}
	return syncOne(folder, ".")
}

// writePart writes and syncs the temporary file part, with the mode and the owner of the file that it will replace.
func writePart(folder *os.Root, part, name string, content []byte) error {
	old, err := folder.Lstat(name)
	replaces := err == nil && old.Mode().IsRegular()
	mode := fs.FileMode(0o666)
	if replaces {
		mode = 0o600 // keep it private until it has the old file's mode
	}
	file, err := folder.OpenFile(part, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err == nil && replaces {
		err = inherit(file, folder, name, old.Mode().Perm())
	}
	if err == nil {
		err = atomicfile.Sync(file)
	}
	return errors.Join(err, file.Close())
}
