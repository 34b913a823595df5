package overlay

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// mountOnce mounts the layer, unless the keeper of that name has. The mark lies in the
// layer's folder, so a layer that was deleted and made again is mounted again.
func (l Layer) mountOnce(keeper string) error {
	mark := filepath.Join(l.Dir, "keeper")
	if name, _ := os.ReadFile(mark); string(name) == keeper {
		return nil
	}
	if err := os.MkdirAll(l.Dir, 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(mark, []byte(keeper), 0o600); err != nil {
		return err
	}
	if err := l.mount(); err != nil {
		return errors.Join(err, os.Remove(mark))
	}
	return nil
}

func (l Layer) mount() error {
	work := filepath.Join(l.Dir, "work")
	if err := l.prepare(work); err != nil {
		return err
	}
	// Descriptors stand in for the paths, which may hold a comma or a colon.
	folders := []string{l.Upper(), work, l.At, l.Lower}
	if _, err := os.Stat(l.Between); err == nil {
		folders = slices.Insert(folders, 3, l.Between)
	}
	var paths []string
	for _, path := range folders {
		how := &unix.OpenHow{Flags: unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
		fd, err := unix.Openat2(unix.AT_FDCWD, path, how)
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		defer unix.Close(fd)
		paths = append(paths, fmt.Sprint("/proc/self/fd/", fd))
	}
	// Unless it is volatile, an unmount waits until the whole disk is synced.
	options := fmt.Sprintf("upperdir=%s,workdir=%s,lowerdir=%s,userxattr,volatile", paths[0], paths[1], strings.Join(paths[3:], ":"))
	if err := unix.Mount("hmz", paths[2], "overlay", unix.MS_NODEV, options); err != nil {
		return fmt.Errorf("mounting overlayfs: %w", err)
	}
	_ = os.Chmod(filepath.Join(work, "work"), 0o700) // it has no mode, which would stop rm -r
	return nil
}

// prepare makes the folders that overlayfs needs.
func (l Layer) prepare(work string) error {
	// A volatile mount leaves a mark there that refuses the next one.
	if err := os.RemoveAll(work); err != nil {
		return err
	}
	if err := os.Mkdir(work, 0o700); err != nil {
		return err
	}
	// Without such attributes, overlayfs mounts but cannot replace a folder.
	if err := unix.Setxattr(work, "user.hmz", nil, 0); err != nil {
		return fmt.Errorf("%s takes no extended attributes: %w", l.Dir, err)
	}
	lower, err := os.Stat(l.Lower)
	if err != nil || l.InPlace {
		return err
	}
	if err := os.Mkdir(l.Upper(), 0o700); errors.Is(err, os.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return os.Chmod(l.Upper(), lower.Mode()|0o700) // the top of the mount shows this mode
}
