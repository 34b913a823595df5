package runner

import (
	"context"
	"iter"
	"path/filepath"
	"slices"
	"sync"

	"hmz.local/core/internal/config/settings"
	contract "hmz.local/sdk/plugin/runner"
)

// starlarkExtension belongs to hmz itself, so a file that has it never causes a search for runners.
const starlarkExtension = ".star"

// A Set says which runner a file belongs to, for one command or one run. It looks for each runner
// once, and only when a file may need it. It is safe for concurrent use, and a nil Set is empty.
type Set struct {
	// Workspace is the project whose pins hold. For "" there are none.
	Workspace string
	// Afresh has each flow described again rather than trust the cache.
	Afresh bool

	mu      sync.Mutex
	finder  *Finder
	lockErr error
	found   map[string]*Listing
	renewed map[string]Listing

	survey sync.Once
	others []string // the names of the runners that do not come with hmz
}

// All yields the runners that come with hmz, even if they are missing, and then the others by name.
func (s *Set) All() iter.Seq[*Listing] {
	return func(yield func(*Listing) bool) {
		if s == nil {
			return
		}
		for _, m := range contract.Bundled() {
			if !yield(s.show(m.Name)) {
				return
			}
		}
		s.survey.Do(func() {
			s.others = slices.DeleteFunc(s.finder.pins().Names(), func(name string) bool {
				return slices.ContainsFunc(contract.Bundled(), func(m contract.Manifest) bool { return m.Name == name })
			})
		})
		for _, name := range s.others {
			if !yield(s.show(name)) {
				return
			}
		}
	}
}

// For returns the runner of a file, by its extension, or nil.
func (s *Set) For(file string) *Listing {
	extension := filepath.Ext(file)
	if s == nil || extension == "" || extension == starlarkExtension {
		return nil
	}
	for _, m := range contract.Bundled() {
		if m.Extension == extension {
			return s.show(m.Name)
		}
	}
	for l := range s.All() {
		if l.Extension == extension {
			return l
		}
	}
	return nil
}

func (s *Set) show(name string) *Listing {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.finder == nil {
		s.finder = new(Finder)
		s.found = map[string]*Listing{}
		s.renewed = map[string]Listing{}
		if s.Workspace != "" {
			s.finder.Lock, s.lockErr = settings.LoadLock(s.Workspace)
		}
	}
	if s.found[name] != nil {
		return s.found[name]
	}
	l := unfound(name)
	l.Err = s.lockErr // with no pins to go by, no runner is executed
	if l.Err == nil {
		l = s.finder.Show(context.Background(), name)
	}
	s.found[name] = &l
	return &l
}

// renew returns a runner that s has found, with a manifest that is not from the cache. What
// a runner must read may depend on the user's variables, so it is asked before its first start.
func (s *Set) renew(name string) Listing {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, done := s.renewed[name]; !done {
		s.renewed[name] = Finder{Lock: s.finder.Lock, Afresh: true}.Show(context.Background(), name)
	}
	return s.renewed[name]
}
