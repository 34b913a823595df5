package mirror

import (
	"crypto/rand"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"hmz.local/core/internal/fsutil/atomicfile"
)

// An edit changes one name at the receiving end to be like New at the sending end, provided that it is
// still Old. It never turns a folder into something else, or the reverse.
type edit struct {
	Name     string
	Old, New stamp
	ModeOnly bool
}

func (e edit) needsContent() bool { return e.New.Kind == regular && !e.ModeOnly }

// apply makes an edit and returns the name's new stamp. If the edit needs content, apply calls content
// exactly once, even if it fails, so that the stream stays in step.
func (t *tree) apply(e edit, content func(io.Writer) error) (now stamp, err error) {
	if e.needsContent() {
		now, err = t.replace(e, content)
	} else {
		now, err = t.alter(e)
	}
	if err == nil {
		t.set(e.Name, now)
	}
	return now, err
}

func (t *tree) replace(e edit, content func(io.Writer) error) (stamp, error) {
	part, err := t.createPart(e.Name)
	if err != nil {
		_ = content(io.Discard)
		return stamp{}, err
	}
	defer part.Close()
	return t.install(e, part, content)
}

// suspect makes the next scan look at a name and its parents, even if the kernel reports no change to them.
func (t *tree) suspect(name string) {
	for ; isMirrored(name); name = path.Dir(name) {
		if !t.suspects[name] {
			t.suspects[name] = false
		}
	}
}

// reach checks that a name is mirrored, and that its parent is a folder.
func (t *tree) reach(name string) error {
	if !isMirrored(name) {
		return fmt.Errorf("%q is not a name in the mirror", name)
	}
	if !t.isFolder(path.Dir(name)) {
		return errMoved(name)
	}
	return nil
}

// expect checks that the edit's name is still as the edit expects.
func (t *tree) expect(e edit) error {
	if err := t.reach(e.Name); err != nil {
		return err
	}
	now, err := t.stamp(e.Name)
	if err == nil && now != e.Old {
		return errMoved(e.Name)
	}
	return err
}

func partBeside(name string) string { return path.Join(path.Dir(name), partPrefix+rand.Text()[:12]) }

func partName(name string, part *os.File) string {
	return path.Join(path.Dir(name), path.Base(part.Name()))
}

func (t *tree) createPart(name string) (*os.File, error) {
	if err := t.reach(name); err != nil {
		return nil, err
	}
	return t.root.OpenFile(partBeside(name), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
}

// install fills a part, which is a temporary file beside the edit's name, and renames it into place.
// If that fails, it removes the part.
func (t *tree) install(e edit, part *os.File, content func(io.Writer) error) (now stamp, err error) {
	name := partName(e.Name, part)
	defer func() {
		if err != nil {
			_ = t.root.Remove(name)
		}
	}()
	if err = content(part); err != nil {
		return now, err
	}
	if t.isTarget {
		t.inherit(part, e.Name)
	}
	if err = part.Chmod(e.New.Mode.Perm()); err != nil {
		return now, err
	}
	if err = t.root.Chtimes(name, time.Time{}, time.Unix(0, e.New.Mtime)); err != nil {
		return now, err
	}
	if now, err = stampOpen(part); err != nil {
		return now, err
	}
	if err = t.expect(e); err != nil {
		return now, err
	}
	if err = t.root.Rename(name, e.Name); err != nil {
		return now, err
	}
	// Only the ctime is taken, so that a write since the rename still shows.
	after, err := stampOpen(part)
	now.Ctime = after.Ctime
	return now, err
}

// inherit gives a part the owner and the extended attributes of the file that it replaces, if there is one.
func (t *tree) inherit(part *os.File, name string) {
	info, err := t.root.Lstat(name)
	if err != nil || !info.Mode().IsRegular() {
		return
	}
	old, err := t.root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err == nil {
		atomicfile.Inherit(part, old)
		old.Close()
	}
}

// alter makes an edit that needs no content.
func (t *tree) alter(e edit) (stamp, error) {
	if err := t.expect(e); err != nil {
		return stamp{}, err
	}
	switch e.New.Kind {
	case absent:
		return stamp{}, t.root.Remove(e.Name)
	case symlink:
		part := partBeside(e.Name)
		if err := t.root.Symlink(e.New.Link, part); err != nil {
			return stamp{}, err
		}
		defer func() { _ = t.root.Remove(part) }()
		return stamp{Kind: symlink, Link: e.New.Link}, t.root.Rename(part, e.Name)
	case folder:
		if e.Old.Kind == absent {
			if err := t.root.Mkdir(e.Name, 0o700); err != nil {
				return stamp{}, err
			}
			e.Old = stamp{Kind: folder}
		}
	}
	info, err := t.root.Lstat(e.Name)
	if err != nil {
		return stamp{}, err
	}
	now := e.Old
	now.Mode = e.New.Mode.Perm()
	if err := t.root.Chmod(e.Name, now.Mode|info.Mode()&(fs.ModeSetgid|fs.ModeSticky)); err != nil {
		return stamp{}, err
	}
	after, err := t.stamp(e.Name)
	now.Ctime = after.Ctime
	return now, err
}

// open opens a regular file. Unlike the other methods, any goroutine may call it.
func (t *tree) open(name string) (file *os.File, size int64, err error) {
	if !isMirrored(name) {
		return nil, 0, fmt.Errorf("%q is not a name in the mirror", name)
	}
	if info, err := t.root.Lstat(name); err != nil {
		return nil, 0, err
	} else if !info.Mode().IsRegular() {
		return nil, 0, errMoved(name)
	}
	if file, err = t.root.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK, 0); err != nil { // it may be a pipe by now
		return nil, 0, err
	}
	now, err := stampOpen(file)
	if err != nil || now.Kind != regular {
		file.Close()
		return nil, 0, errMoved(name)
	}
	return file, now.Size, nil
}
