package gc

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"hmz.local/core/internal/epic"
	"hmz.local/core/internal/event"
	"hmz.local/core/internal/journal"
	"hmz.local/core/internal/spec"
)

// A census knows the epics of a home.
type census struct {
	home     string
	records  map[string]*record // by folder
	dropped  map[string]bool    // the folders of those that have gone, or in a preview would
	lineages []*lineage         // oldest first
}

type record struct {
	epic.Summary
	live, journaled bool
	mentions        map[string]bool // nil until asked for
}

// A lineage is a run and its resumes, oldest first. Each reads the conversations of those before it.
type lineage struct{ epics []*record }

func takeCensus(home string) (*census, error) {
	c := &census{home: home, records: map[string]*record{}, dropped: map[string]bool{}}
	return c, c.refresh()
}

// refresh reads the epics that are new or were live.
func (c *census) refresh() error {
	dirs, err := children(c.home, "epics", "*", "*")
	if err != nil {
		return fmt.Errorf("cannot tell which runs are live: %w", err)
	}
	records := map[string]*record{}
	for _, dir := range dirs {
		if known := c.records[dir]; known != nil && !known.live {
			records[dir] = known
		} else if live := isHeld(dir); !c.dropped[dir] {
			// A run takes its lock before its record can be read, so the probe comes last too.
			if summary, err := epic.Open(dir); err == nil {
				records[dir] = &record{Summary: summary, live: live || isHeld(dir), journaled: journal.Exists(dir)}
			}
		}
	}
	c.records = records
	c.link()
	return nil
}

func (c *census) link() {
	c.lineages = nil
	of := map[string]*lineage{}
	for _, dir := range slices.Sorted(maps.Keys(c.records)) {
		var chain []string // from dir back to the first that has a lineage; a clock may have been set back
		for at := dir; c.records[at] != nil && of[at] == nil && !slices.Contains(chain, at); at = c.records[at].earlier() {
			chain = append(chain, at)
		}
		for _, at := range slices.Backward(chain) {
			l := of[c.records[at].earlier()]
			if l == nil {
				l = &lineage{}
				c.lineages = append(c.lineages, l)
			}
			of[at], l.epics = l, append(l.epics, c.records[at])
		}
	}
}

// drop takes an epic out of account, from the next link on.
func (c *census) drop(r *record) {
	c.dropped[r.Dir] = true
	delete(c.records, r.Dir)
}

func (c *census) workdirs() (dirs []string) {
	for _, l := range c.lineages {
		dirs = append(dirs, l.workdirs()...)
	}
	return dirs
}

func (r *record) earlier() string {
	if r.Began.PickedUp == "" || r.Imported {
		return ""
	}
	return filepath.Dir(r.Dir) + "/" + r.Began.PickedUp
}

// isHeld differs from an epic's state in being true after the ending, until the last process has gone.
func isHeld(dir string) bool {
	file, err := os.OpenFile(filepath.Join(dir, ".held"), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	return syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB) != nil
}

func (l *lineage) name() string { return l.epics[len(l.epics)-1].Name }

func (l *lineage) live() bool {
	return slices.ContainsFunc(l.epics, func(r *record) bool { return r.live })
}

func (l *lineage) resumable() bool {
	for _, r := range slices.Backward(l.epics) {
		if r.journaled && !r.Imported {
			return r.State != string(event.HowDone)
		}
	}
	return false
}

// hold takes the lock that a resume takes, on each epic.
func (l *lineage) hold() (release func(), err error) {
	var held []io.Closer
	release = func() {
		for _, lock := range held {
			lock.Close()
		}
	}
	for _, r := range l.epics {
		lock, err := journal.Hold(r.Dir)
		if errors.Is(err, journal.ErrHeld) {
			err = kept(r.Name + " is being resumed")
		}
		if err == nil {
			held = append(held, lock)
		} else if !errors.Is(err, fs.ErrNotExist) {
			release()
			return nil, err
		}
	}
	return release, nil
}

// workdirs returns the folders of this machine that it has worked in.
func (l *lineage) workdirs() (dirs []string) {
	for _, r := range l.epics {
		if r.Imported {
			continue // its paths are a stranger's
		}
		dirs = append(dirs, r.Began.Workspace)
		for _, text := range r.Began.Envs {
			role, place, _ := strings.Cut(text, "=")
			if env, err := spec.ParseEnv(role, place); err == nil && env.Backend == "local" && filepath.IsAbs(env.Workdir) {
				dirs = append(dirs, env.Workdir)
			}
		}
	}
	return dirs
}
