package program

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"

	"hmz.local/core/internal/config/paths"
)

// CacheAge bounds how stale an answer can be when the program is a wrapper,
// whose own file does not change with what it starts.
const CacheAge = time.Hour

// An Entry is the cache's place for what one build of a program says to one question.
// The cache only saves time, so its own faults are ignored.
type Entry struct {
	file  string // "" if there is no cache
	stamp []byte
}

// EntryFor returns the entry for the program at path, as that file is now.
func EntryFor(question, path string) Entry {
	var stat unix.Stat_t
	machineDir, err := paths.Machine()
	if err != nil || unix.Stat(path, &stat) != nil {
		return Entry{}
	}
	key := sha256.Sum256([]byte(question + "\x00" + path))
	return Entry{
		file: filepath.Join(machineDir, "adapters", hex.EncodeToString(key[:8])),
		// No program can set its own ctime back, as it could its mtime.
		stamp: fmt.Appendf(nil, "%d %d %d %d\n", stat.Dev, stat.Ino, stat.Size, stat.Ctim.Nano()),
	}
}

// Read returns the answer, unless it is another build's or is older than maxAge.
func (e Entry) Read(maxAge time.Duration) (answer []byte, ok bool) {
	if info, err := os.Stat(e.file); err != nil || time.Since(info.ModTime()) >= maxAge {
		return nil, false
	}
	content, _ := os.ReadFile(e.file)
	return bytes.CutPrefix(content, e.stamp)
}

// Write keeps an answer.
func (e Entry) Write(answer []byte) {
	dir := filepath.Dir(e.file)
	if e.file != "" && os.MkdirAll(dir, 0o700) == nil {
		_ = renameio.WriteFile(e.file, append(bytes.Clone(e.stamp), answer...), 0o600, renameio.WithTempDir(dir))
	}
}

// Cached returns what ask last said about the program at path, unless the file
// has changed since or the answer is older than maxAge. It keeps no error.
func Cached(question, path string, maxAge time.Duration, ask func() ([]byte, error)) ([]byte, error) {
	entry := EntryFor(question, path)
	if answer, ok := entry.Read(maxAge); ok {
		return answer, nil
	}
	answer, err := ask()
	if err == nil {
		entry.Write(answer)
	}
	return answer, err
}

// Checksum returns the SHA-256 of a program.
func Checksum(path string) (string, error) {
	sum, err := Cached("sha256", path, CacheAge, func() ([]byte, error) {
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
