package fence

import (
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

func (v View) attach() error {
	defer unix.Close(v.FD)
	target, _, err := locate(v.Path)
	if err != nil {
		return err
	}
	defer unix.Close(target)
	return unix.MoveMount(v.FD, "", target, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
}

func (g Graft) attach() error {
	source, err := clone(unix.AT_FDCWD, g.From, 0)
	if err != nil {
		return err
	}
	defer unix.Close(source)
	there := g.At
	for _, err := os.Lstat(there); absent(err); _, err = os.Lstat(there) {
		there = filepath.Dir(there)
	}
	if there != g.At {
		if err := replaceWithTmpfs(there); err != nil {
			return fmt.Errorf("making room in %s: %w", there, err)
		}
		if err := os.MkdirAll(g.At, 0o755); err != nil {
			return err
		}
	}
	return unix.MoveMount(source, "", unix.AT_FDCWD, g.At, unix.MOVE_MOUNT_F_EMPTY_PATH)
}

// replaceWithTmpfs covers a folder with a tmpfs that has the same entries. A mount point can then be made
// in it without the right to write the folder, and without leaving a trace outside the fence.
func replaceWithTmpfs(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	// Take hold of the entries first, since the tmpfs will hide them.
	sources, links := map[string]int{}, map[string]string{}
	for _, entry := range entries {
		name := filepath.Join(dir, entry.Name())
		if link, err := os.Readlink(name); err == nil {
			links[name] = link
		} else if fd, err := clone(unix.AT_FDCWD, name, 0); err == nil {
			defer unix.Close(fd)
			sources[name] = fd
		} else if !absent(err) {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	folder, err := emptyFolder()
	if err != nil {
		return err
	}
	defer unix.Close(folder)
	for name, link := range links {
		if err := unix.Symlinkat(link, folder, filepath.Base(name)); err != nil {
			return err
		}
	}
	if err := unix.MoveMount(folder, "", unix.AT_FDCWD, dir, unix.MOVE_MOUNT_F_EMPTY_PATH); err != nil {
		return err
	}
	for _, entry := range entries {
		source, isMounted := sources[filepath.Join(dir, entry.Name())]
		if !isMounted {
			continue
		}
		if entry.IsDir() {
			err = unix.Mkdirat(folder, entry.Name(), 0o755)
		} else {
			err = unix.Mknodat(folder, entry.Name(), unix.S_IFREG, 0)
		}
		if err != nil {
			return err
		}
		// An entry that has been deleted since it was listed is no error.
		if err := unix.MoveMount(source, "", folder, entry.Name(), unix.MOVE_MOUNT_F_EMPTY_PATH); err != nil && !absent(err) {
			return err
		}
	}
	if dir == "/" { // a mount on the root is not seen until it is made the root
		return pivotTo(folder)
	}
	return nil
}

func pivotTo(folder int) error {
	if err := unix.Fchdir(folder); err != nil {
		return err
	}
	if err := unix.PivotRoot(".", "."); err != nil {
		return err
	}
	if err := unix.Unmount(".", unix.MNT_DETACH); err != nil {
		return err
	}
	return unix.Chdir("/")
}
