package gc

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/config/spec"
	"hmz.local/core/internal/flow/journal"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/record/epic"
)

// An epicIndex holds the epics of a home, grouped in lineages.
type epicIndex struct {
	archive  string
	records  map[string]*record // by folder
	dropped  map[string]bool    // the folders of those that have gone, or in a preview would
	lineages []*lineage         // oldest first
}

// A record is what gc knows of one epic.
type record struct {
	epic.Summary
	live, journaled bool            // a run stays live after its ending, until its last process has gone
	unread          error           // why it has no summary
	workdirs        []string        // of this machine
	mentions        map[string]bool // nil until asked for
}

func readEpicIndex(archive string) (*epicIndex, error) {
	c := &epicIndex{archive: archive, records: map[string]*record{}, dropped: map[string]bool{}}
	return c, c.refresh()
}

// refresh reads the epics that are new or may have changed.
func (c *epicIndex) refresh() error {
	dirs, err := c.folders()
	if err != nil {
		return fmt.Errorf("cannot tell which runs are live: %w", err)
	}
	records := map[string]*record{}
	for _, dir := range dirs {
		if known := c.records[dir]; known != nil && !known.live && known.unread == nil {
			records[dir] = known
		} else if !c.dropped[dir] {
			records[dir] = readRecord(dir)
		}
	}
	c.records = records
	c.link()
	return nil
}

// folders returns the folder of every epic. It follows links, as a run does, since an epic that is overlooked
// would lose what it needs.
func (c *epicIndex) folders() (dirs []string, err error) {
	keys, err := readDir(c.archive)
	for _, key := range keys {
		if strings.HasPrefix(key.Name(), ".") {
			continue
		}
		entries, fault := readDir(filepath.Join(c.archive, key.Name()))
		err = errors.Join(err, fault)
		for _, entry := range entries {
			if !entry.Type().IsRegular() {
				dirs = append(dirs, filepath.Join(c.archive, key.Name(), entry.Name()))
			}
		}
	}
	return dirs, err
}

func readRecord(dir string) *record {
	r := &record{live: epic.IsHeld(dir)}
	r.Summary, r.unread = epic.Open(dir)
	r.Dir = dir
	r.Name = filepath.Base(dir)
	r.journaled = journal.Exists(dir)
	r.live = r.live || epic.IsHeld(dir) // it may have begun in between
	if !r.Imported && r.unread == nil { // the paths of an imported one are a stranger's
		r.workdirs = localWorkdirs(r.Began)
	}
	return r
}

func localWorkdirs(began epic.Began) []string {
	dirs := []string{began.Workspace}
	if began.Branch != nil {
		dirs = append(dirs, fence.Resolved(began.Branch.Workdir))
	}
	for _, text := range began.Envs {
		role, where, _ := strings.Cut(text, "=")
		if env, err := spec.ParseEnv(role, where); err == nil && env.Backend == "local" && filepath.IsAbs(env.Workdir) {
			dirs = append(dirs, fence.Resolved(env.Workdir))
		}
	}
	return dirs
}

// link groups the records in lineages.
func (c *epicIndex) link() {
	c.lineages = nil
	of := map[string]*lineage{}
	for _, dir := range slices.Sorted(maps.Keys(c.records)) {
		var chain []string // from dir back to an epic that has a lineage; names are out of order if a clock was set back
		for at := dir; c.records[at] != nil && of[at] == nil && !slices.Contains(chain, at); at = c.records[at].earlier() {
			chain = append(chain, at)
		}
		for _, at := range slices.Backward(chain) {
			l := of[c.records[at].earlier()]
			if l == nil {
				l = &lineage{}
				c.lineages = append(c.lineages, l)
			}
			of[at] = l
			l.epics = append(l.epics, c.records[at])
		}
	}
}

// drop forgets an epic that has been removed. It leaves its lineage at the next call of link.
func (c *epicIndex) drop(r *record) {
	c.dropped[r.Dir] = true
	delete(c.records, r.Dir)
}

func (c *epicIndex) workdirs() (dirs []string) {
	for _, l := range c.lineages {
		dirs = append(dirs, l.workdirs()...)
	}
	return dirs
}

func (r *record) earlier() string {
	if r.Imported {
		return ""
	}
	return r.PreviousDir()
}
