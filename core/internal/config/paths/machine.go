package paths

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Machine returns this user's folder for what belongs to this machine alone,
// and makes it if need be. Its name is easy to guess and its parent is shared,
// so one that another user could have prepared is refused.
func Machine() (string, error) {
	dir, err := filepath.Abs(filepath.Join(os.TempDir(), fmt.Sprintf("humanize-%d", os.Geteuid())))
	if err != nil {
		return "", err
	}
	info, err := os.Lstat(dir)
	if err != nil {
		if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
			return "", fmt.Errorf("%w; set TMPDIR to a folder that you can write", err)
		}
		info, err = os.Lstat(dir)
	}
	if err != nil {
		return "", err
	}
	if fault := exposure(info, os.Geteuid()); fault != "" {
		return "", fmt.Errorf("%s %s; remove it, or set TMPDIR to another folder", dir, fault)
	}
	return dir, nil
}

// exposure says why a folder is not uid's alone, or returns "".
func exposure(info fs.FileInfo, uid int) string {
	stat, ok := info.Sys().(*syscall.Stat_t)
	switch {
	case info.Mode()&fs.ModeSymlink != 0:
		return "is a symbolic link"
	case !info.IsDir():
		return "is not a folder"
	case !ok || int(stat.Uid) != uid:
		return "belongs to another user"
	case info.Mode().Perm()&0o022 != 0:
		return "can be written by other users"
	}
	return ""
}
