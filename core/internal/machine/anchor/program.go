package anchor

import (
	"context"
	"crypto/sha256"
	"debug/buildinfo"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/renameio/v2"

	"hmz.local/sdk/plugin/failure"
)

// A program is a file to copy, held open so that it stays what its digest says.
type program struct {
	file   *os.File
	size   int64
	digest string
}

func (p program) content() io.Reader { return io.NewSectionReader(p.file, 0, p.size) }

// programs holds a func() (program, error) for each path.
var programs sync.Map

func readProgram(path string) (program, error) {
	read, _ := programs.LoadOrStore(path, sync.OnceValues(func() (p program, err error) {
		if p.file, err = os.Open(path); err != nil {
			return p, err
		}
		p.digest, p.size, err = digestOf(p.file)
		return p, err
	}))
	return read.(func() (program, error))()
}

func digestOf(r io.Reader) (digest string, size int64, err error) {
	sum := sha256.New()
	size, err = io.Copy(sum, r)
	return hex.EncodeToString(sum.Sum(nil)), size, err
}

// hmzFor finds a static hmz for a platform: this one, or one of `make dist`.
func hmzFor(platform string) (program, error) {
	self, _ := os.Executable() // without it, PATH is left
	self, _ = filepath.EvalSymlinks(self)
	name := "hmz-" + strings.ReplaceAll(platform, "/", "-")
	for _, candidate := range []string{self, filepath.Join(self, "..", name), filepath.Join(self, "../../dist", name), name, "hmz"} {
		if path, err := exec.LookPath(candidate); err == nil && buildOf(path) == platform {
			return readProgram(path)
		}
	}
	return program{}, failure.New(failure.Missing,
		"it needs a static hmz for %s; put the %s of this release on PATH, or in hmz's source run `make dist PLATFORMS=%s`, which writes dist/%[2]s",
		platform, name, strings.TrimPrefix(name, "hmz-"))
}

// buildOf returns the platform of a static hmz, and "" for any other file.
func buildOf(path string) string {
	build, err := buildinfo.ReadFile(path)
	if err != nil || build.Path != "hmz.local/core/cmd/hmz" {
		return ""
	}
	setting := func(key string) string {
		return build.Settings[max(0, slices.IndexFunc(build.Settings, func(s debug.BuildSetting) bool { return s.Key == key }))].Value
	}
	if setting("GOOS") == "linux" && setting("CGO_ENABLED") != "0" {
		return ""
	}
	return setting("GOOS") + "/" + setting("GOARCH")
}

// A sendCall is answered with the program's path, or with "" and then, after its bytes, again.
type sendCall struct{ Digest, Name string }

// Send implements [machine.Remote].
func (m Machine) Send(ctx context.Context, path, name string) (sentTo string, err error) {
	p, err := readProgram(path)
	if err != nil {
		return "", err
	}
	l, c, err := dir{Machine: Machine{ctx, m.Connect}}.begin(sendCall{p.digest, name}, &sentTo)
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
