package adapter

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"iter"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"

	"hmz.local/core/internal/config/paths"
	"hmz.local/sdk/plugin"
)

// searchDirs returns PATH, then hmz's own folder. Relative entries are left
// out, or a cloned repository could supply an adapter.
func searchDirs() []string {
	dirs := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool { return !filepath.IsAbs(dir) })
	if self, err := os.Executable(); err == nil {
		if self, err = filepath.EvalSymlinks(self); err == nil {
			dirs = append(dirs, filepath.Dir(self))
		}
	}
	return dirs
}

// programDirs adds to searchDirs the folders where installers put a CLI, which the PATH of a
// cron job or a service often lacks.
func programDirs() []string {
	dirs := searchDirs()
	if home, err := os.UserHomeDir(); err == nil {
		dirs = append(dirs, filepath.Join(home, ".local", "bin"))
	}
	return append(dirs, "/usr/local/bin", "/opt/homebrew/bin", "/usr/bin", "/bin")
}

// installedNames returns the name of every adapter, perhaps more than once.
func installedNames() (names []string) {
	listed := map[string]bool{}
	for _, dir := range searchDirs() {
		real, err := filepath.EvalSymlinks(dir) // PATH often names folders that are gone, and /bin beside /usr/bin
		if err != nil || listed[real] {
			continue
		}
		listed[real] = true
		for _, file := range filesIn(dir) {
			name, ok := strings.CutPrefix(file, plugin.BinaryPrefix)
			if ok && plugin.ValidName(name) && isExecutable(filepath.Join(dir, file)) {
				names = append(names, name)
			}
		}
	}
	return names
}

// filesIn lists a folder. It avoids os.ReadDir, whose sorting is costly for a folder such as /usr/bin.
func filesIn(dir string) []string {
	folder, err := os.Open(dir)
	if err != nil {
		return nil
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(0) // as many as can be read
	return names
}

// executables yields each different program of that name in dirs, in order.
func executables(dirs []string, name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		seen := map[string]bool{}
		for _, dir := range dirs {
			path := filepath.Join(dir, name)
			if !isExecutable(path) {
				continue
			}
			file, _ := filepath.EvalSymlinks(path)
			if !seen[file] && !yield(path) {
				return
			}
			seen[file] = true
		}
	}
}

func isExecutable(path string) bool {
	_, err := exec.LookPath(path)
	return err == nil
}

// cacheAge bounds how stale an answer can be when the program is a wrapper,
// whose own file does not change with what it starts.
const cacheAge = time.Hour

// cached returns what ask last said about the program at path, unless the file
// has changed since or the answer is older than maxAge. The cache only saves
// time, so its own faults are ignored.
func cached(question, path string, maxAge time.Duration, ask func() ([]byte, error)) ([]byte, error) {
	var stat unix.Stat_t
	machineDir, err := paths.Machine()
	if err != nil || unix.Stat(path, &stat) != nil {
		return ask()
	}
	key := sha256.Sum256([]byte(question + "\x00" + path))
	entry := filepath.Join(machineDir, "adapters", hex.EncodeToString(key[:8]))
	// No program can set its own ctime back, as it could its mtime.
	stamp := fmt.Appendf(nil, "%d %d %d %d\n", stat.Dev, stat.Ino, stat.Size, stat.Ctim.Nano())

	if info, err := os.Stat(entry); err == nil && time.Since(info.ModTime()) < maxAge {
		content, _ := os.ReadFile(entry)
		if answer, ok := bytes.CutPrefix(content, stamp); ok {
			return answer, nil
		}
	}
	answer, err := ask()
	if err == nil && os.MkdirAll(filepath.Dir(entry), 0o700) == nil {
		_ = renameio.WriteFile(entry, append(stamp, answer...), 0o600, renameio.WithTempDir(filepath.Dir(entry)))
	}
	return answer, err
}

func checksum(path string) (string, error) {
	sum, err := cached("sha256", path, cacheAge, func() ([]byte, error) {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		hash := sha256.New()
		_, err = io.Copy(hash, file)
		return fmt.Appendf(nil, "%x", hash.Sum(nil)), err
	})
	return string(sum), err
}
