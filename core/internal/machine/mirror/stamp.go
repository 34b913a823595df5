package mirror

import (
	"io/fs"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"
)

type kind uint8

const (
	absent kind = iota // or a special file
	regular
	folder
	symlink
)

// A stamp changes whenever its entry does. It means something only on its own machine.
type stamp struct {
	Kind               kind
	Mode               fs.FileMode
	Size, Mtime, Ctime int64
	Inode              uint64
	Link               string
}

func stampOf(name string, stat *unix.Stat_t) stamp {
	mode := fs.FileMode(stat.Mode).Perm()
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		return stamp{Kind: regular, Mode: mode, Size: stat.Size, Mtime: stat.Mtim.Nano(), Ctime: stat.Ctim.Nano(), Inode: stat.Ino}
	case unix.S_IFDIR:
		if isGit(name) {
			return stamp{Kind: folder, Mode: 0o555}
		}
		return stamp{Kind: folder, Mode: mode | 0o700} // or its copy could not be filled
	case unix.S_IFLNK:
		return stamp{Kind: symlink}
	}
	return stamp{}
}

func stampOpen(file *os.File) (stamp, error) {
	var stat unix.Stat_t
	err := unix.Fstat(int(file.Fd()), &stat)
	return stampOf("", &stat), err
}

// sameContent reports whether s and other are one file, not written in between.
func (s stamp) sameContent(other stamp) bool {
	return s.Kind == regular && other.Kind == regular && s.Inode == other.Inode && s.Size == other.Size && s.Mtime == other.Mtime
}

const partPrefix = ".hmz-part-"

func isGit(name string) bool  { return strings.EqualFold(path.Base(name), ".git") }
func isPart(name string) bool { return strings.HasPrefix(path.Base(name), partPrefix) }

// crosses reports whether a name is one that the other end may mention.
// Unlike fs.ValidPath, it allows names that are not UTF-8.
func crosses(name string) bool {
	inGit := false
	for part := range strings.SplitSeq(name, "/") {
		if inGit || part == "" || part == "." || part == ".." || isPart(part) || strings.Contains(part, "\x00") {
			return false
		}
		inGit = isGit(part)
	}
	return true
}
