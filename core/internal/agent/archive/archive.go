// Package archive keeps the files of a run's conversations in its epic, and puts them back
// into a CLI's home when a conversation goes on. It touches nothing else in that home,
// which the user and other runs share.
//
// Secrets are masked in the epic's copy. What the mask covers is sealed beside it, so that
// a resumed agent remembers a file as it was, and never writes asterisks into it.
package archive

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
	"time"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/fsutil/filesync"
	"hmz.local/core/internal/fsutil/fulldisk"
	"hmz.local/core/internal/record/event"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// A Conversation is what it takes to go on with a session, or to fork it, once
// it has closed or in a later run. The journal stores it.
type Conversation struct {
	CLI  string `json:"cli"`
	ID   string `json:"id"`
	Home string `json:"home"` // the CLI's home, where a killed run leaves the files
	// Parents are the conversations that this one was forked from, the nearest first.
	// A CLI may keep a fork's early history in their files.
	Parents []string `json:"parents,omitempty"`
}

// Patterns match the files of the conversation and of its parents, under a CLI's home.
func (c Conversation) Patterns(manifest plugin.Manifest) (patterns []string) {
	for _, id := range slices.Concat([]string{c.ID}, c.Parents) {
		patterns = append(patterns, plugin.SessionPatterns(manifest.Sessions, id)...)
	}
	return patterns
}

// A Reporter is told when a conversation cannot be kept.
type Reporter interface {
	// Emit adds events to the run's stream. It takes the slice over.
	Emit(events ...event.Event)
	// Abort ends the run, whose record can no longer be kept.
	Abort(err error)
}

// An Archive keeps the conversations of one run. It is safe for concurrent use.
type Archive struct {
	reporter Reporter
	sealer   *secret.Sealer
	dir      string   // the epic's folder; "" when conversations stay in their homes
	earlier  []string // the epics that the run was resumed from, newest first

	restoring sync.Mutex // keeps a second fork from starting while its parent is half restored

	mu      sync.Mutex // guards the fields below
	entries map[key]*entry
	uses    int // counts the calls of Track
}

type key struct{ adapter, home, id string }

// An entry is the files of one conversation in one home.
type entry struct {
	home, kept string // the folders that they are copied from and to
	patterns   []string
	lastUse    int // the number of its latest Track, or 0
}

// New returns an archive in epicDir. Conversations to restore are sought in the earlier epics, newest first.
func New(reporter Reporter, epicDir string, earlier []string, sealer *secret.Sealer) *Archive {
	if slices.Contains([]string{"off", "0", "no"}, strings.ToLower(strings.TrimSpace(os.Getenv("HUMANIZE_SESSIONS")))) {
		epicDir = ""
	}
	return &Archive{reporter: reporter, sealer: sealer, dir: epicDir, earlier: earlier, entries: map[key]*entry{}}
}

// folderOf names the folder of an epic that has a CLI's conversations.
func folderOf(manifest plugin.Manifest) string { return path.Join("sessions", manifest.Name) }

// add marks a conversation's files for Collect, and reports whether they were marked already.
func (a *Archive) add(manifest plugin.Manifest, home, id string) (_ *entry, known bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	k := key{manifest.Name, home, id}
	if e := a.entries[k]; e != nil {
		return e, true
	}
	e := &entry{home: home}
	if a.dir != "" {
		e.kept = filepath.Join(a.dir, folderOf(manifest))
		e.patterns = plugin.SessionPatterns(manifest.Sessions, id)
	}
	a.entries[k] = e
	return e, false
}

// Track notes that the run takes part in a conversation. It returns where the files will
// be when the run ends, and whether this is the first call for that conversation and home.
func (a *Archive) Track(manifest plugin.Manifest, c Conversation) (where string, isNew bool) {
	e, _ := a.add(manifest, c.Home, c.ID)
	a.mu.Lock()
	defer a.mu.Unlock()
	isNew = e.lastUse == 0
	a.uses++
	e.lastUse = a.uses
	if len(e.patterns) == 0 {
		return c.Home, isNew
	}
	return folderOf(manifest), isNew
}

// Update copies what is new in one conversation into the epic, so that a crash loses no turn.
func (a *Archive) Update(manifest plugin.Manifest, home, id string) {
	a.mu.Lock()
	e := a.entries[key{manifest.Name, home, id}]
	a.mu.Unlock()
	if e != nil {
		a.report(e, copyMatches(e.patterns, e.home, e.kept, filesync.Keeper{Rewrite: a.mask, Older: a.olderCopies}.Update))
	}
}

// Collect moves every conversation from its home into the epic, and reports whether all arrived.
// The CLIs must have ended. Of a conversation in several homes, the copy used last is kept.
func (a *Archive) Collect() (all bool) {
	all = a.dir != ""
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, e := range slices.SortedFunc(maps.Values(a.entries), func(x, y *entry) int { return x.lastUse - y.lastUse }) {
		err := copyMatches(e.patterns, e.home, e.kept, filesync.Keeper{Rewrite: a.seal, Older: a.olderCopies}.Move)
		a.report(e, err)
		all = all && err == nil
	}
	return all
}

// Restore puts the files of c and of its parents into home, from wherever an
// earlier run left them. Collect takes them out of home again.
func (a *Archive) Restore(manifest plugin.Manifest, c Conversation, home string) error {
	a.restoring.Lock()
	defer a.restoring.Unlock()
	var sources []string
	if c.Home != home {
		sources = append(sources, c.Home)
	}
	for _, dir := range a.earlier {
		sources = append(sources, filepath.Join(dir, folderOf(manifest)))
	}
	var faults []error
	for _, id := range slices.Concat([]string{c.ID}, c.Parents) {
		_, known := a.add(manifest, home, id)
		if known && c.Home == home {
			continue // this run's CLI may be writing these files
		}
		a.add(manifest, c.Home, id) // a killed run may have left them in another account's home
		for _, source := range sources {
			faults = append(faults, copyMatches(plugin.SessionPatterns(manifest.Sessions, id), source, home, filesync.Rewrite(a.unseal).Restore))
		}
	}
	if err := errors.Join(faults...); err != nil {
		return failure.New(failure.Storage, "cannot put conversation %s back into %s: %v", c.ID, home, err)
	}
	return nil
}

// LeftInHome reports whether c has files in its home that belong in an epic.
func (a *Archive) LeftInHome(manifest plugin.Manifest, c Conversation) bool {
	return a.dir != "" && slices.ContainsFunc(plugin.SessionPatterns(manifest.Sessions, c.ID), func(pattern string) bool {
		names, _ := fs.Glob(os.DirFS(c.Home), pattern) // a bad pattern matches nothing
		return len(names) > 0
	})
}

// olderCopies returns where the earlier epics would have a file of this one.
func (a *Archive) olderCopies(file string) (paths []string) {
	for _, dir := range a.earlier {
		paths = append(paths, filepath.Join(dir, strings.TrimPrefix(file, a.dir)))
	}
	return paths
}

func copyMatches(patterns []string, from, to string, transfer func(from, to string) error) error {
	var faults []error
	for _, pattern := range patterns {
		names, err := filesync.Glob(from, pattern)
		faults = append(faults, err)
		for _, name := range names {
			faults = append(faults, transfer(filepath.Join(from, name), filepath.Join(to, name)))
		}
	}
	return errors.Join(faults...)
}

// report stops the run only for a full disk. After any other fault the files are still safe in the home.
func (a *Archive) report(e *entry, err error) {
	switch {
	case fulldisk.Is(err):
		a.reporter.Abort(fulldisk.Failure(fmt.Errorf("cannot keep a conversation in %s", e.kept)))
	case err != nil:
		a.reporter.Emit(event.Event{At: time.Now(), Kind: event.Note, Text: fmt.Sprintf("a conversation stays in %s: %v", e.home, err)})
	}
}
