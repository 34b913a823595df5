// Package release reads a flowverse's index, and works out which of its
// releases can be installed together.
package release

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/semver"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/config/version"
	"hmz.local/core/internal/env/gitrepo"
)

const maxManifest = 1 << 20

// A Release is one version of a flow, as its flow.yaml gives it.
type Release struct {
	Owner        string            `json:"owner"`
	Name         string            `json:"name"`
	Version      string            `json:"version"`
	Commit       string            `json:"commit"`
	Repo         string            `json:"repo"` // without credentials
	Ref          string            `json:"ref"`
	Subdir       string            `json:"subdir"`
	Dependencies map[string]string `json:"dependencies"`

	Description string      `json:"-"`
	License     string      `json:"-"`
	URL         gitrepo.URL `json:"-"`
}

// ID returns [owner/]name, which identifies the flow in its index.
func (r Release) ID() string { return path.Join(r.Owner, r.Name) }

func (r Release) String() string { return r.ID() + " " + r.Version }

// Stable reports whether r is no prerelease.
func (r Release) Stable() bool { return semver.Prerelease("v"+r.Version) == "" }

// Compare orders by version.
func (r Release) Compare(other Release) int { return semver.Compare("v"+r.Version, "v"+other.Version) }

// Needs returns the IDs of r's dependencies, sorted.
func (r Release) Needs() []string { return slices.Sorted(maps.Keys(r.Dependencies)) }

// accepts reports whether other is in r's range for it, if r has one.
func (r Release) accepts(other Release) bool {
	text, needs := r.Dependencies[other.ID()]
	if !needs {
		return true
	}
	within, err := version.ParseRange(text)
	return err == nil && within.Holds(other.Version)
}

func isName(name string) bool {
	return name != "" && name[0] >= 'a' && name[0] <= 'z' && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789_") == ""
}

// IsID reports whether id is [owner/]name.
func IsID(id string) bool {
	if owner, name, owned := strings.Cut(id, "/"); owned {
		return paths.IsName(owner) && isName(name)
	}
	return isName(id)
}

// parse reads the manifest at file, which is flows/[<owner>/]<name>/<version>/flow.yaml.
func parse(file string, text []byte) (Release, error) {
	fields, err := settings.ParseMapping(file, text, maxManifest)
	if err != nil {
		if strings.Contains(string(text), ": >") || strings.Contains(string(text), ": *") {
			err = fmt.Errorf("%w; a range that starts with > or * needs quotes", err)
		}
		return Release{}, err
	}
	var faults []error
	word := func(key string) string {
		value, err := fields.Word(key)
		faults = append(faults, err)
		return value
	}
	r := Release{
		Name: word("name"), Version: word("version"), Commit: strings.ToLower(word("commit")), Repo: word("repo"),
		Ref: word("ref"), Subdir: word("subdir"), Description: word("description"), License: word("license"),
	}
	r.Dependencies, err = fields.Pairs("dependencies")
	if err := errors.Join(append(faults, err)...); err != nil {
		return Release{}, err
	}
	parts := strings.Split(file, "/")
	if len(parts) == 5 {
		r.Owner = parts[1]
	}
	if err := r.check(parts[len(parts)-3], parts[len(parts)-2]); err != nil {
		return Release{}, fmt.Errorf("%s: %w", file, err)
	}
	return r, nil
}

// check validates a manifest that was found in the folders name and number. It also fills in URL.
func (r *Release) check(name, number string) error {
	for _, field := range [][2]string{{"name", r.Name}, {"version", r.Version}, {"repo", r.Repo}, {"commit", r.Commit}} {
		if field[1] == "" {
			return fmt.Errorf("%s is missing; add it", field[0])
		}
	}
	bare, _, _ := strings.Cut(r.Version, "+")
	switch {
	case !isName(r.Name) || !IsID(r.ID()):
		return fmt.Errorf("%.80q cannot name a flow; use a-z, then also 0-9 and _", strings.TrimPrefix(r.Owner+"/"+r.Name, "/"))
	case r.Name != name:
		return fmt.Errorf("name is %.80s, but its folder is %q; make them the same", r.Name, name)
	case semver.Canonical("v"+r.Version) != "v"+bare:
		return fmt.Errorf("version %.80q is not SemVer; write three numbers, such as 1.2.0", r.Version)
	case r.Version != number:
		return fmt.Errorf("version is %.80s, but its folder is %q; make them the same", r.Version, number)
	}
	if err := r.checkSource(); err != nil {
		return err
	}
	return r.checkDependencies()
}

func (r *Release) checkSource() (err error) {
	if r.URL, err = gitrepo.Parse(r.Repo); err != nil {
		return err
	}
	owner, short := gitrepo.GitHubOwner(r.Repo)
	if !short {
		r.Repo = r.URL.String()
	}
	switch {
	case short && r.Owner != "" && !strings.EqualFold(owner, r.Owner):
		return fmt.Errorf("repo %.80s is not %s's; list the flow under %.80s", r.Repo, r.Owner, owner)
	case !gitrepo.IsCommit(r.Commit):
		return fmt.Errorf("commit %.80q is not 40 hex digits; `git rev-parse HEAD` prints them", r.Commit)
	case r.Subdir != "" && !filepath.IsLocal(r.Subdir):
		return fmt.Errorf("subdir %.80q leads out of the repository; give a path inside it", r.Subdir)
	case strings.Contains(r.Subdir, `\`):
		return fmt.Errorf("subdir %.80q has a backslash; write /", r.Subdir)
	}
	return nil
}

func (r *Release) checkDependencies() error {
	for _, id := range r.Needs() {
		if !IsID(id) {
			return fmt.Errorf("dependency %.80q names no flow; write NAME or OWNER/NAME, of this index", id)
		}
		if _, err := version.ParseRange(r.Dependencies[id]); err != nil {
			return fmt.Errorf("dependency %s: %w", id, err)
		}
	}
	return nil
}
