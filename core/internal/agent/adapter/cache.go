package adapter

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"

	"hmz.local/core/internal/config/paths"
)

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
