package skill

import (
	"fmt"
	"strings"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/env/gitrepo"
)

// A ref is a skill as a role names it.
type ref struct {
	repo *gitrepo.URL // nil for one of the flow's own
	name string       // "" for all of the repository's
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
	} else if strings.Contains(text, ":") {
		return "(not a git URL)"
	}
	return text
}
