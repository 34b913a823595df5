package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// checkFolders allows only what outlasts the runs. Package paths lists those files.
func (s *soak) checkFolders() error {
	machine := s.path(fmt.Sprintf("tmp/humanize-%d", os.Geteuid()))
	lasting := []string{machine, machine + "/adapters", machine + "/daemon.lock", machine + "/daemon.log"}
	above, _ := filepath.Glob(s.path("tmp/*"))
	inside, _ := filepath.Glob(machine + "/*")
	if left := slices.DeleteFunc(append(above, inside...), func(name string) bool { return slices.Contains(lasting, name) }); len(left) > 0 {
		return fmt.Errorf("these were left: %s", strings.Join(left, ", "))
	}
	return nil
}

// awaitQuiet waits until no process is left, and returns how many descriptors the daemon had meanwhile.
func awaitQuiet() (float64, error) {
	var counts []float64
	for deadline := time.Now().Add(soakPatience / 4); ; time.Sleep(soakTick) {
		family := descendants()
		switch {
		case len(family) == 0 && len(counts) == 0:
			return 0, errors.New("no daemon outlasted the runs")
		case len(family) == 0:
			return median(counts), nil
		case time.Now().After(deadline):
			return 0, fmt.Errorf("these processes were left: %v", family)
		case len(family) == 1 && family[0].role == daemonRole:
			counts = append(counts, family[0].descriptors())
		}
	}
}

// gauges follow the descriptors of each process that carries a run.
type gauges map[int]*gauge

type gauge struct {
	progress int // of its run, when last read
	counts   []float64
}

// read counts only while turns are being taken, since a run has fewer while it starts or waits.
func (all gauges) read(family []process, runs []*soakRun) {
	for _, p := range family {
		if p.role != hostRole {
			continue
		}
		dir := p.dir()
		at := slices.IndexFunc(runs, func(r *soakRun) bool { return r.dir == dir })
		if at < 0 {
			continue // it has just gone
		}
		now := runs[at].progress()
		if g := all[p.pid]; g == nil {
			all[p.pid] = &gauge{progress: now}
		} else if now > g.progress {
			g.progress, g.counts = now, append(g.counts, p.descriptors()-pooledDescriptors(family, p))
		}
	}
}

// pooledDescriptors returns those that a run holds for its git helpers. Their pool grows and shrinks with the
// load, and has a bound of its own.
func pooledDescriptors(family []process, run process) (count float64) {
	const each = 3 // its socket, its process and its mounts
	for _, p := range family {
		if p.parent == run.pid && strings.HasPrefix(strings.Join(p.argv, " "), "hmz internal helper") {
			count += each
		}
	}
	return count
}

// worst returns the median of the first third of its turns, and the least of the last third, for the process that grew
// most. A turn's git commands hold a dozen descriptors for a moment, so only a leak raises the least.
func (all gauges) worst() (early, late float64, err error) {
	const fewest, slack = 5, 2
	for _, g := range all {
		if third := len(g.counts) / 3; third >= fewest {
			if first, last := median(g.counts[:third]), slices.Min(g.counts[len(g.counts)-third:]); early == 0 || last-first > late-early {
				early, late = first, last
			}
		}
	}
	switch {
	case early == 0:
		err = errors.New("no run lasted long enough to count its descriptors; raise -soak-turns")
	case late > early+slack:
		err = fmt.Errorf("a run's descriptors grew from %g to %g", early, late)
	}
	return early, late, err
}
