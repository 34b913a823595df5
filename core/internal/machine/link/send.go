package link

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
	"strings"
	"sync"
	"time"

	"github.com/google/renameio/v2"

	"hmz.local/sdk/plugin/failure"
)

// A program is an executable to send. It is held open, so that its content still matches its digest if
// the file is replaced.
type program struct {
	file   *os.File
	size   int64
	digest string
}

func (p program) content() io.Reader { return io.NewSectionReader(p.file, 0, p.size) }

// programs caches readProgram's results, as a func() (program, error) for each path.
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

// hmzFor finds a static hmz for a platform: this program, or one that `make dist` built.
func hmzFor(platform string) (program, error) {
	self, _ := os.Executable() // if this fails, only PATH is searched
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
	setting := map[string]string{}
	for _, s := range build.Settings {
		setting[s.Key] = s.Value
	}
	if setting["GOOS"] == "linux" && setting["CGO_ENABLED"] != "0" {
		return ""
	}
	return setting["GOOS"] + "/" + setting["GOARCH"]
}

// A sendCall offers a program. The far end answers with its path if it has it. Otherwise it answers
// "", reads the program's bytes, and then answers with the path.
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
	if _, err := os.Stat(path); err == nil { // its digest was checked before it got that name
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

// removeIdle deletes the CLIs in a cache that have been unused for two weeks. The bootstrap script
// does the same for copies of hmz.
func removeIdle(cache string) {
	entries, _ := os.ReadDir(cache)
	for _, entry := range entries {
		digest, isCLI := strings.CutPrefix(entry.Name(), "cli-")
		if info, err := entry.Info(); err == nil && isCLI && len(digest) == 2*sha256.Size && time.Since(info.ModTime()) > 14*24*time.Hour {
			_ = os.RemoveAll(filepath.Join(cache, entry.Name())) // if this fails, the CLI only takes up room
		}
	}
}
