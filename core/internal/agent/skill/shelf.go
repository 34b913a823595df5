package skill

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/env/gitrepo"
)

// A Shelf finds the skills of one flow. It reads each once, and is safe for concurrent use.
type Shelf struct {
	// Dir is the flow's folder, or "" if the flow is a single file.
	Dir string
	// Installed gives, for a URL as [Shown] spells it, the skills that were copied into Dir.
	Installed map[string][]string

	mu      sync.Mutex
	names   map[string][]string // the skills that each ref stands for
	skills  map[string]*Skill   // by name
	origins map[string]string   // the repository of each skill that was fetched
}

// Get returns the skills that refs name, each once.
func (s *Shelf) Get(ctx context.Context, refs []string) (found []*Skill, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.names == nil {
		s.names = map[string][]string{}
		s.skills = map[string]*Skill{}
		s.origins = map[string]string{}
	}
	var faults []error
	for _, text := range refs {
		if s.names[text] == nil {
			s.names[text], err = s.load(ctx, text)
			faults = append(faults, err)
		}
		for _, name := range s.names[text] {
			if !slices.Contains(found, s.skills[name]) {
				found = append(found, s.skills[name])
			}
		}
	}
	return found, errors.Join(faults...)
}

// Check reads the skills that need no network. For a URL, it checks only that it is well formed.
func (s *Shelf) Check(refs []string) error {
	_, err := s.Get(context.Background(), slices.DeleteFunc(slices.Clone(refs), IsURL))
	return err
}

// IsURL reports whether a role's skill is a well-formed git URL.
func IsURL(text string) bool {
	r, err := parseRef(text)
	return err == nil && r.repo != nil
}

func (s *Shelf) load(ctx context.Context, text string) ([]string, error) {
	r, err := parseRef(text)
	if err != nil {
		return nil, err
	}
	names := s.Installed[r.String()]
	if r.repo == nil || s.owns(r.name) {
		names = []string{r.name}
	}
	if len(names) == 0 {
		return s.fetch(ctx, r)
	}
	for _, name := range names {
		if err := s.readOwn(name); err != nil {
			return nil, err
		}
	}
	return names, nil
}

func (s *Shelf) owns(name string) bool { return s.Dir != "" && slices.Contains(Names(s.Dir), name) }

func (s *Shelf) readOwn(name string) error {
	if s.Dir == "" {
		return fmt.Errorf("a flow that is a single file has no skill %s; move it to NAME/flow.star, beside %s/%[1]s/%[3]s", name, Folder, entryFile)
	}
	if s.skills[name] != nil && s.origins[name] == "" {
		return nil
	}
	read, err := Read(s.Dir, name)
	if err == nil {
		s.skills[name] = read
	}
	return err
}

func (s *Shelf) fetch(ctx context.Context, r ref) (names []string, err error) {
	err = r.repo.Latest(ctx, func(dir string) error {
		names = []string{r.name}
		if r.name == "" {
			names = Names(dir)
		}
		if len(names) == 0 {
			return fmt.Errorf("%s holds no %s/NAME/%s; name a repository that does", r, Folder, entryFile)
		}
		for _, name := range names {
			if err := s.take(dir, name, r.repo.String()); err != nil {
				return fmt.Errorf("%s: %w", r, err)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return names, nil
}

// take reads a skill from the clone of origin, unless the flow has its own.
func (s *Shelf) take(dir, name, origin string) error {
	switch earlier := s.origins[name]; {
	case earlier == origin:
		return nil
	case earlier != "":
		return fmt.Errorf("skill %s also comes from %s; pick the others with #NAME, or give the flow its own", name, earlier)
	case s.owns(name):
		return s.readOwn(name)
	}
	read, err := Read(dir, name)
	if err == nil {
		s.skills[name] = read
		s.origins[name] = origin
	}
	return err
}

// A ref is a skill as a role names it.
type ref struct {
	repo *gitrepo.URL // nil for a skill of the flow's own
	name string       // "" for all the skills of the repository
}

func parseRef(text string) (ref, error) {
	if paths.IsName(text) {
		return ref{name: text}, nil
	}
	if !strings.Contains(text, ":") {
		return ref{}, fmt.Errorf("%.80q cannot name a skill; give the name of a folder in %s/, or a git URL", text, Folder)
	}
	address, name, _ := strings.Cut(strings.TrimPrefix(text, "git+"), "#")
	repo, err := gitrepo.Parse(address)
	if err != nil {
		return ref{}, fmt.Errorf("a skill's URL: %w", err)
	}
	if name != "" && !paths.IsName(name) {
		return ref{}, fmt.Errorf("%s#%.80s names no skill; after the # give one folder of its %s/", repo, name, Folder)
	}
	return ref{&repo, name}, nil
}

func (r ref) String() string {
	if r.repo == nil {
		return r.name
	}
	return strings.TrimSuffix(r.repo.String()+"#"+r.name, "#")
}

// Shown returns a role's skill without any credentials.
func Shown(text string) string {
	if r, err := parseRef(text); err == nil {
		return r.String()
	}
	if strings.Contains(text, ":") {
		return "(not a git URL)"
	}
	return text
}
