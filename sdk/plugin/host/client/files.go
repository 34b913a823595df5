package client

import (
	"crypto/rand"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// maxLogPart is the most of a log that goes in one reply.
const maxLogPart = 4 << 20

// Files serves a session's ReadLog and WriteScratch on this machine. It is safe
// for concurrent use.
type Files struct {
	Home     string
	Sessions []string // the manifest's patterns
	Prefix   string   // of the scratch folder's name
	Parent   string   // of the scratch folder; "" is the temporary folder

	mu      sync.Mutex // guards the fields below
	owned   []string
	scratch string
}

// Own lets the adapter read the files of the conversation with this id.
func (f *Files) Own(id string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.owned = plugin.SessionPatterns(f.Sessions, id)
}

func (f *Files) owns(name string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	for ; name != "."; name = path.Dir(name) {
		if slices.ContainsFunc(f.owned, func(pattern string) bool { ok, _ := path.Match(pattern, name); return ok }) {
			return true
		}
	}
	return false
}

// ReadLog implements [Host]. The CLI's sign-in lies in the same home, so it
// reads only the conversation's own files, and through no link.
func (f *Files) ReadLog(pattern string, offset int64) ([]byte, error) {
	names, err := fs.Glob(os.DirFS(f.Home), pattern)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(names, f.owns)
	if i < 0 {
		return nil, failure.New(failure.NotFound, "no file of this conversation matches %s in %s", pattern, f.Home)
	}
	log, err := os.OpenFile(filepath.Join(f.Home, names[i]), os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	return io.ReadAll(io.NewSectionReader(log, offset, maxLogPart))
}

// WriteScratch implements [Host].
func (f *Files) WriteScratch(name string, content []byte) (_ string, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.scratch == "" {
		if f.scratch, err = os.MkdirTemp(f.Parent, f.Prefix); err != nil {
			return "", err
		}
	}
	root, err := os.OpenRoot(f.scratch)
	if err != nil {
		return "", err
	}
	defer root.Close()
	if err := root.MkdirAll(path.Dir(name), 0o700); err != nil {
		return "", err
	}
	return filepath.Join(f.scratch, name), root.WriteFile(name, content, 0o600)
}

// RemoveScratch removes what WriteScratch wrote, once the session has closed.
func (f *Files) RemoveScratch() {
	f.mu.Lock()
	defer f.mu.Unlock()
	_ = os.RemoveAll(f.scratch) // a leftover in the temporary folder harms nothing
	f.scratch = ""
}

// redirect is the script that sends a CLI's output to a file. It runs inside the CLI's fence, so it can write only where the
// CLI can. The CLI gets a real file, because some cut their output short when they exit on a full pipe.
const redirect = `file=$1 part=$1.$2; shift 2
trap 'rm -f "$part"' EXIT; trap 'exit 143' TERM
(umask 077 && mkdir -p "${file%/*}" && : >"$part") && "$@" >"$part" && mv -f "$part" "$file"`

// Redirect returns argv, made to obey a command's Output.
func (f *Files) Redirect(argv []string, output string) ([]string, error) {
	switch {
	case output == "":
		return argv, nil
	case !fs.ValidPath(output) || !f.owns(output):
		return nil, failure.New(failure.Adapter, "%s is no file of this conversation, so it cannot take the CLI's output", output)
	}
	return append([]string{"/bin/sh", "-c", redirect, "sh", path.Join(f.Home, output), rand.Text()[:8]}, argv...), nil
}
