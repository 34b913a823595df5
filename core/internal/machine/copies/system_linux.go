package copies

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// overlayfs marks a deleted file with a whiteout, and a folder that was made anew as opaque.
const opaqueAttribute = "user.overlay.opaque"

func isWhiteout(info fs.FileInfo) bool {
	return info.Mode()&fs.ModeCharDevice != 0 && info.Sys().(*syscall.Stat_t).Rdev == 0
}

func makeWhiteout(in *os.Root, name string) error {
	dir, err := in.Open(filepath.Dir(name))
	if err != nil {
		return err
	}
	defer dir.Close()
	return unix.Mknodat(int(dir.Fd()), filepath.Base(name), unix.S_IFCHR, 0)
}

func isOpaque(dir *os.File) bool {
	var value [1]byte
	_, err := unix.Fgetxattr(int(dir.Fd()), opaqueAttribute, value[:])
	return err == nil && value[0] == 'y'
}

func makeOpaque(folder *os.Root) error {
	dir, err := folder.Open(".")
	if err != nil {
		return err
	}
	defer dir.Close()
	return unix.Fsetxattr(int(dir.Fd()), opaqueAttribute, []byte("y"), 0)
}

// shareBlocks makes a reflink, and reports whether the disk could.
func shareBlocks(target, source *os.File) bool {
	return unix.IoctlFileClone(int(target.Fd()), int(source.Fd())) == nil
}

// exchange swaps the folder at path with the one that is called name in root.
func exchange(path string, root *os.Root, name string) error {
	dir, err := root.Open(filepath.Dir(name))
	if err != nil {
		return err
	}
	defer dir.Close()
	return unix.Renameat2(unix.AT_FDCWD, path, int(dir.Fd()), filepath.Base(name), unix.RENAME_EXCHANGE)
}

// reserve allocates a file's blocks at once on ext4, which would otherwise account for each page as it is written.
func reserve(file *os.File, disk *unix.Statfs_t, size int64) {
	if disk.Type == unix.EXT4_SUPER_MAGIC {
		_ = unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_KEEP_SIZE, 0, size) // the writes report a full disk
	}
}
