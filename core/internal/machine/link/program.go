package link

import (
	"crypto/sha256"
	"debug/buildinfo"
	"encoding/hex"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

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
	setting := map[string]string{}
	for _, s := range build.Settings {
		setting[s.Key] = s.Value
	}
	if setting["GOOS"] == "linux" && setting["CGO_ENABLED"] != "0" {
		return ""
	}
	return setting["GOOS"] + "/" + setting["GOARCH"]
}
