package sweep

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// AsideMark is in the name of each folder that a file is set aside in.
const AsideMark = ".hmz-aside-"

// An Undone is one guarded path that a sweep had to act on.
type Undone struct {
	Path, Why string
	Aside     string // where what was found is now; "" if it had only been removed
	WasThere  bool
	Lost      bool   // some of what was there could not be kept, and so is not back
	Fault     string // why it could not be undone
	AfterKill bool
}

func (u Undone) String() string {
	if u.AfterKill {
		u.AfterKill = false
		return "after a run was killed: " + u.String()
	}
	var text string
	switch {
	case u.Fault != "":
		return fmt.Sprintf("%s (%s) was changed, and that cannot be undone: %s; look at it before you run anything there", u.Path, u.Why, u.Fault)
	case u.Aside == "":
		text = fmt.Sprintf("%s (%s) was removed, and is back", u.Path, u.Why)
	case u.WasThere:
		text = fmt.Sprintf("%s was changed and would run outside the fence (%s), so that is undone, and the change is set aside as %s", u.Path, u.Why, u.Aside)
	default:
		text = fmt.Sprintf("%s is new and would run outside the fence (%s), so it is set aside as %s", u.Path, u.Why, u.Aside)
	}
	if u.Lost {
		text += "; a part of it was too large to keep, and is missing"
	}
	return text
}

// Brief returns a short form, for a list.
func (u Undone) Brief() string {
	switch {
	case u.Fault != "":
		return u.Path + " could not be undone"
	case u.Aside == "":
		return u.Path + " was removed, and is back"
	}
	return u.Path + " is set aside as " + u.Aside
}

// An undoer changes files under one tree, and follows no link out of it.
type undoer struct {
	root *os.Root
	tree string
}

// undo carries out a verdict at path, which is the guard's own path or an obstacle on the way to it.
func undo(guard Guard, path string, v verdict) Undone {
	undone := Undone{Path: path, Why: guard.Why}
	root, err := os.OpenRoot(guard.Tree)
	if err != nil {
		undone.Fault = err.Error()
		return undone
	}
	defer root.Close()
	u := undoer{root, guard.Tree}
	if len(v.aside) == 1 {
		undone.Path = filepath.Join(path, v.aside[0])
	}
	if len(v.aside) > 0 {
		undone.Aside, err = u.setAside(u.name(path), v.aside)
	}
	for _, name := range slices.Sorted(maps.Keys(v.back)) {
		e := v.back[name]
		if e.Partial && !e.Mode.IsDir() {
			undone.Lost = true
			continue
		}
		err = errors.Join(err, u.putBack(u.name(filepath.Join(guard.Path, name)), e))
	}
	if err != nil {
		undone.Fault = strings.ReplaceAll(err.Error(), "\n", "; ")
	}
	return undone
}

func (u undoer) name(path string) string {
	return strings.TrimPrefix(path, strings.TrimSuffix(u.tree, "/")+"/")
}

// setAside moves names, which are relative to base, into a new folder beside base. It makes git ignore
// that folder, or the next commit would include it.
func (u undoer) setAside(base string, names []string) (aside string, err error) {
	folder := base + AsideMark + strings.ToLower(rand.Text()[:6])
	u.unlock(filepath.Dir(base))
	if err := u.root.Mkdir(folder, 0o700); err != nil {
		return "", err
	}
	_ = u.root.WriteFile(folder+"/.gitignore", []byte("*\n"), 0o600) // on a full disk, the files must still be moved
	aside = filepath.Join(folder, "was-"+filepath.Base(base))
	for _, name := range names {
		source, target := filepath.Join(base, name), filepath.Join(aside, name)
		u.unlock(source)
		failed := u.root.MkdirAll(filepath.Dir(target), 0o700)
		if failed == nil {
			failed = u.root.Rename(source, target)
		}
		if !errors.Is(failed, fs.ErrNotExist) { // if it is gone, another run has set it aside first
			err = errors.Join(err, failed)
		}
	}
	if len(names) == 1 {
		aside = filepath.Join(aside, names[0])
	}
	return filepath.Join(u.tree, aside), err
}

// unlock makes the folders down to name usable by their owner again.
func (u undoer) unlock(name string) {
	if name != "." {
		u.unlock(filepath.Dir(name))
	}
	if info, err := u.root.Lstat(name); err == nil && info.IsDir() && info.Mode().Perm()&0o700 != 0o700 {
		_ = u.root.Chmod(name, info.Mode().Perm()|0o700) // if this fails, so does the next step
	}
}

// putBack recreates an entry. It never overwrites anything.
func (u undoer) putBack(name string, e entry) error {
	u.unlock(filepath.Dir(name))
	err := u.root.MkdirAll(filepath.Dir(name), 0o777)
	switch {
	case err != nil:
	case e.Mode.IsDir():
		err = u.root.Mkdir(name, e.Mode.Perm()|0o700)
	case e.isLink():
		err = u.root.Symlink(string(e.Content), name)
	default:
		err = u.writeFile(name, e)
	}
	if errors.Is(err, fs.ErrExist) {
		return nil // something new is there, which the next sweep judges
	}
	if err == nil && os.Geteuid() == 0 {
		_ = u.root.Lchown(name, e.UID, e.GID) // root in a container may lack the right to
	}
	return err
}

func (u undoer) writeFile(name string, e entry) error {
	file, err := u.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(e.Content)
	return errors.Join(err, file.Chmod(e.Mode), file.Sync(), file.Close())
}
