package rig

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Canary is the key that tests sign in with. A project fails its test if the key
// is in a command's collected output, in a file but those that store keys, or in
// an argv. A pipe or a terminal is for its reader to check.
const Canary = "sk-canary-7f3a9c41d2e8b605"

var (
	argvMu sync.Mutex // held for a whole sample, so that none straddles a report
	// leakedArgv holds each argv that had the key, until a project reports it.
	leakedArgv = map[string]bool{}
)

// watchArgv samples what the tests have started, where there is a /proc.
var watchArgv = sync.OnceFunc(func() {
	go func() { // ends with the tests
		for range time.Tick(250 * time.Millisecond) {
			argvMu.Lock()
			sampleArgv(strconv.Itoa(os.Getpid()))
			argvMu.Unlock()
		}
	}()
})

func sampleArgv(pid string) {
	if argv, _ := os.ReadFile("/proc/" + pid + "/cmdline"); strings.Contains(string(argv), Canary) {
		leakedArgv[string(argv)] = true
	}
	threads, _ := os.ReadDir("/proc/" + pid + "/task")
	for _, thread := range threads {
		children, _ := os.ReadFile("/proc/" + pid + "/task/" + thread.Name() + "/children")
		for child := range strings.FieldsSeq(string(children)) {
			sampleArgv(child)
		}
	}
}

// watchCanary must be called after the project's folders are made, so that its
// check comes before their removal.
func (p *Project) watchCanary() {
	watchArgv()
	folders := []string{p.Dir, p.Home, p.Getenv("TMPDIR")}
	p.t.Cleanup(func() {
		for _, folder := range folders {
			p.searchFiles(folder)
		}
		argvMu.Lock()
		defer argvMu.Unlock()
		for argv := range leakedArgv {
			p.t.Errorf("the key was in an argv, of this test or one beside it: %q", argv)
		}
		clear(leakedArgv)
	})
}

func (p *Project) searchFiles(folder string) {
	_ = filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && !p.storesKeys(path) {
			p.searchFile(path)
		}
		return nil
	})
}

// searchFile reads pieces that overlap, since a file may be larger than memory.
func (p *Project) searchFile(path string) {
	file, err := os.Open(path)
	if err != nil { // a test may have made it unreadable
		return
	}
	defer file.Close()
	piece := make([]byte, 64<<10)
	for at := 0; err == nil; at += len(piece) - len(Canary) {
		var n int
		if n, err = file.ReadAt(piece, int64(at)); bytes.Contains(piece[:n], []byte(Canary)) {
			p.wantNoCanary(path, string(piece[:n]))
			return
		}
	}
}

func (p *Project) storesKeys(path string) bool {
	rel, _ := filepath.Rel(cmp.Or(p.Getenv("HUMANIZE_HOME"), filepath.Join(p.Home, ".hmz")), path)
	account, _ := filepath.Match("providers/*/*/provider.json", rel)
	return account || filepath.Dir(rel) == "secrets"
}

// searchOutput checks what a command that has ended wrote into buffers.
func (p *Project) searchOutput(cmd *exec.Cmd) {
	for _, stream := range []any{cmd.Stdout, cmd.Stderr} {
		if buffer, ok := stream.(fmt.Stringer); ok && cmd.ProcessState != nil {
			p.wantNoCanary("the output of "+cmd.String(), buffer.String())
		}
	}
}

func (p *Project) wantNoCanary(where, text string) {
	if at := strings.Index(text, Canary); at >= 0 {
		p.t.Errorf("the key is in %s, after %q", where, text[max(0, at-80):at])
	}
}
