package agent

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/fsutil/filesync"
	"hmz.local/core/internal/record/event"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// An archive keeps the files of the run's own conversations in the epic. It
// touches nothing else in a CLI's home, which the user and other runs share.
type archive struct {
	run     Run
	sealer  *secret.Sealer
	dir     string   // the epic's; "" when conversations stay in their homes
	earlier []string // the epics that the run was resumed from, newest first

	restoring sync.Mutex // so that a second fork does not start on half its parent

	mu      sync.Mutex
	tracked map[key]*holding
	uses    int
}

type key struct{ adapter, home, id string }

// A holding is the files of one conversation.
type holding struct {
	home, kept string
	patterns   []string
	listed     bool // in epic.jsonl
	used       int  // higher for one that a CLI took up later
}

func newArchive(run Run, epicDir string, earlier []string, sealer *secret.Sealer) *archive {
	if slices.Contains([]string{"off", "0", "no"}, strings.ToLower(strings.TrimSpace(os.Getenv("HUMANIZE_SESSIONS")))) {
		epicDir = ""
	}
	return &archive{run: run, sealer: sealer, dir: epicDir, earlier: earlier, tracked: map[key]*holding{}}
}

func keptIn(manifest plugin.Manifest) string { return path.Join("sessions", manifest.Name) }

// hold has a conversation's files kept, and reports whether they were already.
func (a *archive) hold(manifest plugin.Manifest, home, id string) (held bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	k := key{manifest.Name, home, id}
	if _, held = a.tracked[k]; !held {
		c := &holding{home: home}
		if a.dir != "" {
			c.kept, c.patterns = filepath.Join(a.dir, keptIn(manifest)), plugin.SessionPatterns(manifest.Sessions, id)
		}
		a.tracked[k] = c
	}
	return held
}

// track holds a conversation that the run takes part in. It returns where the
// files will be, and whether this is the first time that it says so.
func (a *archive) track(manifest plugin.Manifest, home, id string) (where string, isNew bool) {
	a.hold(manifest, home, id)
	a.mu.Lock()
	defer a.mu.Unlock()
	c := a.tracked[key{manifest.Name, home, id}]
	a.uses++
	isNew, c.listed, c.used = !c.listed, true, a.uses
	if len(c.patterns) == 0 {
		return home, isNew
	}
	return keptIn(manifest), isNew
}

// update copies what is new in one conversation, so that a crash loses no turn.
func (a *archive) update(manifest plugin.Manifest, home, id string) {
	a.mu.Lock()
	c, ok := a.tracked[key{manifest.Name, home, id}]
	a.mu.Unlock()
	if ok {
		a.report(c, copyMatches(c.patterns, c.home, c.kept, filesync.Filter(a.sealer.Bytes).Update))
	}
}

// collect moves every conversation out of its home. Its CLI must have ended. Of one
// that has been in several homes, the copy that was used last is kept. It
// reports whether all are in the epic.
func (a *archive) collect() (all bool) {
	all = a.dir != ""
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, c := range slices.SortedFunc(maps.Values(a.tracked), func(x, y *holding) int { return x.used - y.used }) {
		err := copyMatches(c.patterns, c.home, c.kept, filesync.Rewrite(a.seal).Move)
		a.report(c, err)
		all = all && err == nil
	}
	return all
}

func copyMatches(patterns []string, from, to string, transfer func(from, to string) error) error {
	var faults []error
	for _, pattern := range patterns {
		names, err := fs.Glob(os.DirFS(from), pattern)
		faults = append(faults, err)
		for _, name := range names {
			faults = append(faults, transfer(filepath.Join(from, name), filepath.Join(to, name)))
		}
	}
	return errors.Join(faults...)
}

// report stops the run only for a full disk. After any other fault the files
// are still safe in the home.
func (a *archive) report(c *holding, err error) {
	switch {
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		a.run.Abort(failure.New(failure.Storage, "cannot keep a conversation in %s: the disk is full; free some space", c.kept))
	case err != nil:
		a.run.Emit(event.Event{At: time.Now(), Kind: event.Note, Text: fmt.Sprintf("a conversation stays in %s: %v", c.home, err)})
	}
}
