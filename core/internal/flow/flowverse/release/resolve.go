package release

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// mostTries bounds the search, which an index could make exponential.
const mostTries = 100_000

// Same reports whether installing one over the other would change nothing.
func Same(a, b Release) bool {
	return a.Version == b.Version && a.Commit == b.Commit && a.Subdir == b.Subdir && maps.Equal(a.Dependencies, b.Dependencies)
}

type solver struct {
	index     Index
	installed map[string]Release
	chosen    map[string]Release
	open      map[string]bool // the flows that some choice could replace
	tries     int
}

// candidates returns the releases of a flow in order of preference, the installed one first.
func (s *solver) candidates(id string) []Release {
	if r, ok := s.installed[id]; ok {
		others := slices.DeleteFunc(slices.Clone(s.index.Releases[id]), func(other Release) bool { return other.Version == r.Version })
		return append([]Release{r}, others...)
	}
	return s.index.Releases[id]
}

// reach marks as open every flow that some choice of r's dependencies could install.
func (s *solver) reach(r Release) {
	s.open[r.ID()] = true
	for id := range r.Dependencies {
		if !s.open[id] {
			s.open[id] = true
			for _, candidate := range s.candidates(id) {
				s.reach(candidate)
			}
		}
	}
}

// try chooses r, and then releases of its dependencies and of the pending flows. If that fails, it undoes its choices.
func (s *solver) try(r Release, pending []string) error {
	s.tries++
	s.chosen[r.ID()] = r
	err := s.conflict(r)
	if err == nil {
		err = s.next(slices.Concat(pending, r.Needs()))
	}
	if err != nil {
		delete(s.chosen, r.ID())
	}
	return err
}

// next chooses a release of the first pending flow. If none works, the error is that of the most preferred one.
func (s *solver) next(pending []string) (first error) {
	pending = slices.DeleteFunc(pending, func(id string) bool { _, decided := s.chosen[id]; return decided })
	if len(pending) == 0 {
		return s.breaks(func(id string) bool { _, decided := s.chosen[id]; return !decided })
	}
	id := pending[0]
	var askers []Release
	for _, r := range sorted(s.chosen) {
		if _, needs := r.Dependencies[id]; needs {
			askers = append(askers, r)
		}
	}
	for _, candidate := range s.candidates(id) {
		if slices.ContainsFunc(askers, func(r Release) bool { return !r.accepts(candidate) }) {
			continue
		}
		err := s.try(candidate, pending[1:])
		if err == nil {
			return nil
		}
		first = cmp.Or(first, err)
		if s.tries > mostTries {
			break
		}
	}
	if first != nil {
		return first
	}
	var asks []string
	for _, r := range askers {
		asks = append(asks, fmt.Sprintf("%s needs %s %s", r, id, r.Dependencies[id]))
	}
	return fmt.Errorf("%s, and no version fits (the index has: %s); run `hmz flowverse fetch`, or install another version",
		strings.Join(asks, " and "), s.index.versions(id))
}

// conflict says why r cannot go with the releases chosen so far, or with installed ones that no choice could replace.
func (s *solver) conflict(r Release) error {
	if cycle := s.path(r, r.ID(), map[string]bool{}); cycle != nil {
		return fmt.Errorf("%s needs %s, which is a cycle; its authors must break it", r.ID(), strings.Join(cycle, " needs "))
	}
	for _, id := range r.Needs() {
		if other, decided := s.chosen[id]; decided && !r.accepts(other) {
			return fmt.Errorf("%s needs %s %s, which leaves out the %s that the rest need; install another version", r, id, r.Dependencies[id], other.Version)
		}
	}
	return s.breaks(func(id string) bool { return !s.open[id] })
}

// path returns a chain of chosen dependencies that leads from r to goal.
func (s *solver) path(r Release, goal string, seen map[string]bool) []string {
	for _, id := range r.Needs() {
		if id == goal {
			return []string{id}
		}
		if next, decided := s.chosen[id]; decided && !seen[id] {
			seen[id] = true
			if rest := s.path(next, goal, seen); rest != nil {
				return append([]string{id}, rest...)
			}
		}
	}
	return nil
}

// breaks returns an error if a chosen release is outside the range of an installed flow that stays.
func (s *solver) breaks(stays func(id string) bool) error {
	for _, r := range sorted(s.installed) {
		for _, id := range r.Needs() {
			if other, decided := s.chosen[id]; decided && stays(r.ID()) && other.Version != s.installed[id].Version && !r.accepts(other) {
				return fmt.Errorf("%s would break the installed %s, which needs %s %s; update or uninstall %s first", other, r, id, r.Dependencies[id], r.ID())
			}
		}
	}
	return nil
}

func sorted(releases map[string]Release) []Release {
	return slices.SortedFunc(maps.Values(releases), func(a, b Release) int { return cmp.Compare(a.ID(), b.ID()) })
}
