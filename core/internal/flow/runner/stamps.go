package runner

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// maxHashed is the size of the largest file that is known by its content. A larger one, such as an interpreter, is known by its ctime.
const maxHashed = 1 << 20

// stamps has, for each of some paths, a text that changes whenever what is there does.
type stamps map[string]string

func stampAll(paths []string) stamps {
	all := stamps{}
	for _, path := range paths {
		all[path] = stampOf(path)
	}
	return all
}

// stampOf covers a file's content, the names in a folder, or the lack of either.
func stampOf(path string) string {
	var stat unix.Stat_t
	if err := unix.Stat(path, &stat); err != nil {
		return err.Error()
	}
	var content []byte
	var err error
	switch kind := stat.Mode & unix.S_IFMT; {
	case kind == unix.S_IFDIR:
		content, err = namesIn(path)
	case kind == unix.S_IFREG && stat.Size == 0: // a description may name a file of /proc, which has no size and perhaps no end
	case kind == unix.S_IFREG && stat.Size <= maxHashed:
		content, err = os.ReadFile(path)
	default:
		return fmt.Sprint(stat.Dev, stat.Ino, stat.Size, stat.Ctim.Nano())
	}
	if err != nil {
		return err.Error()
	}
	return fmt.Sprintf("%x", sha256.Sum256(content))
}

func namesIn(dir string) (names []byte, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		names = append(names, entry.Name()+"/"...)
	}
	return names, err
}

// changed returns the first path that is no longer as it was, or "".
func (s stamps) changed() string {
	for _, path := range slices.Sorted(maps.Keys(s)) {
		if stampOf(path) != s[path] {
			return path
		}
	}
	return ""
}

// sources returns the stamps of the flow at path, and of the other files of its language in or below its folder.
// Data that the flow reads is left out, since the flow or its agents may rightly change that.
func (s stamps) sources(path string) stamps {
	own := maps.Clone(s)
	maps.DeleteFunc(own, func(file, _ string) bool {
		_, beside := Beside(path, file)
		return file != path && (!beside || filepath.Ext(file) != filepath.Ext(path))
	})
	return own
}

// Beside returns the name of a file within the folder of the flow at path. A file
// in a hidden folder, such as a virtual environment, does not count as beside the flow.
func Beside(path, file string) (name string, ok bool) {
	name, err := filepath.Rel(filepath.Dir(path), file)
	return name, err == nil && !strings.Contains("/"+name, "/.")
}

func (s stamps) writtenSince(then time.Time) bool {
	for path := range s {
		var stat unix.Stat_t
		if unix.Stat(path, &stat) == nil && stat.Ctim.Nano() > then.UnixNano() {
			return true
		}
	}
	return false
}
