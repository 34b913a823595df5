// Package glob finds files by a pattern, the same way on a disk and in a flow's test.
//
// In a pattern, * and ? stand for characters within one name, ** for any number of folders, [a-z] for one of
// some characters, and {a,b} for one of some texts. A wildcard passes over names that start with a dot.
package glob

import (
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"hmz.local/sdk/plugin/failure"
)

// MaxMatches is the most paths that [Find] returns.
const MaxMatches = 100_000

// Each {a,b} and each ** multiplies the work of a search.
const (
	maxPattern = 1024
	maxForks   = 6
)

// Check refuses a pattern that is malformed or too involved.
func Check(pattern string) error {
	switch {
	case pattern == "":
		return failure.New(failure.Script, `the pattern is empty; give one such as "src/**/*.py"`)
	case len(pattern) > maxPattern:
		return failure.New(failure.Limit, "the pattern is longer than %d bytes; search for its parts one by one", maxPattern)
	case strings.Count(pattern, "{")+strings.Count(pattern, "**") > maxForks:
		return failure.New(failure.Limit, "the pattern %q has more than %d of { and **; search for its parts one by one", pattern, maxForks)
	case !doublestar.ValidatePattern(pattern):
		return failure.New(failure.Script, `the pattern %q is malformed; close each [ and {, or put \ before it`, pattern)
	}
	return nil
}

// Base returns the folder that a pattern names before its first wildcard.
func Base(pattern string) string {
	base, _ := doublestar.SplitPattern(path.Clean(pattern))
	return base
}

// Match reports whether a path fits a pattern. Here a wildcard also matches a name that starts with a dot.
func Match(pattern, name string) (bool, error) {
	if err := Check(pattern); err != nil {
		return false, err
	}
	return doublestar.MatchUnvalidated(pattern, name), nil
}

// Find returns the paths that match, sorted. A pattern that ends in a slash matches only folders. No wildcard follows a link.
func Find(files fs.FS, pattern string) ([]string, error) {
	if err := Check(pattern); err != nil {
		return nil, err
	}
	onlyFolders := strings.HasSuffix(pattern, "/")
	found := map[string]bool{}
	collect := func(name string, entry fs.DirEntry) error {
		if name != "." && (entry.IsDir() || !onlyFolders) {
			found[name] = true
		}
		if len(found) > MaxMatches {
			return failure.New(failure.Limit, "more than %d paths match; give a narrower pattern", MaxMatches)
		}
		return nil
	}
	err := doublestar.GlobWalk(files, path.Clean(pattern), collect, doublestar.WithNoFollow(), doublestar.WithNoHidden(), doublestar.WithFailOnIOErrors())
	if err != nil {
		return nil, err
	}
	return slices.Sorted(maps.Keys(found)), nil
}
