package link

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/renameio/v2"
)

// A sendCall is answered with the program's path, or with "" and then, after its bytes, again.
type sendCall struct{ Digest, Name string }

// Send implements [machine.Machine].
func (m Machine) Send(ctx context.Context, path, name string) (sentTo string, err error) {
	p, err := readProgram(path)
	if err != nil {
		return "", err
	}
	l, c, err := m.begin(ctx, sendCall{p.digest, name}, &sentTo)
	if err != nil {
		return "", err
	} else if sentTo != "" {
		return sentTo, c.Close()
	}
	err = l.upload(ctx, c, p.content(), &sentTo)
	return sentTo, err
}

func (c sendCall) serve(_ *server, from *conn) (any, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	path := filepath.Join(filepath.Dir(self), "cli-"+filepath.Base(c.Digest), filepath.Base(c.Name))
	if _, err := os.Stat(path); err == nil { // it was checked before it got that name
		return path, os.Chtimes(filepath.Dir(path), time.Now(), time.Now())
	}
	removeIdle(filepath.Dir(self))
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), from.answer("", nil)); err != nil {
		return nil, err
	}
	part, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(0o700))
	if err != nil {
		return nil, err
	}
	defer func() { _ = part.Cleanup() }()
	if digest, _, err := digestOf(io.TeeReader(from, part)); err != nil || digest != c.Digest {
		return nil, errors.Join(errors.New("the program did not arrive whole"), err)
	}
	return path, part.CloseAtomicallyReplace()
}

// removeIdle deletes the CLIs of a cache that have been unused for as long as its copies of hmz may be.
func removeIdle(cache string) {
	entries, _ := os.ReadDir(cache)
	for _, entry := range entries {
		digest, isCLI := strings.CutPrefix(entry.Name(), "cli-")
		if info, err := entry.Info(); err == nil && isCLI && len(digest) == 2*sha256.Size && time.Since(info.ModTime()) > 14*24*time.Hour {
			_ = os.RemoveAll(filepath.Join(cache, entry.Name())) // it is only a cache
		}
	}
}
