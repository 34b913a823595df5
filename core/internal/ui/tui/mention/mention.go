// Package mention completes the names of a workspace's files, for the words that start with @.
package mention

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"hmz.local/core/internal/env/git"
)

// maxWalked is how many files are listed of a folder that git does not know, such as a home folder.
const maxWalked = 100_000

// An Index holds the paths of files and of their folders. A folder's ends in a slash.
type Index struct{ entries []entry }

type entry struct {
	path, lower string
	base        int // where the last part of the path starts in lower
}

// List indexes the files under dir that git does not ignore. Outside a repository, it leaves out hidden folders.
func List(ctx context.Context, dir string) *Index {
	paths, err := askGit(ctx, dir)
	if err != nil {
		paths = walk(ctx, dir)
	}
	return NewIndex(paths)
}

func askGit(ctx context.Context, dir string) (paths []string, err error) {
	args := slices.Concat(git.Quiet[1:], []string{"ls-files", "-z", "-t", "--cached", "--others", "--deleted", "--exclude-standard"})
	cmd := exec.CommandContext(ctx, git.Quiet[0], args...)
	cmd.Dir = dir
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(git.StrayVariables, name)
	})
	listed, err := cmd.Output()
	if err != nil {
		return nil, err
	}
	// A file that is deleted but still tracked comes twice, once with the tag R. S marks one outside a sparse checkout.
	absent := map[string]bool{}
	for line := range strings.SplitSeq(string(listed), "\x00") {
		tag, name, _ := strings.Cut(line, " ")
		if tag == "R" || tag == "S" {
			absent[name] = true
		}
		paths = append(paths, name)
	}
	return slices.DeleteFunc(slices.Compact(paths), func(name string) bool { return absent[name] }), nil
}

func walk(ctx context.Context, dir string) (paths []string) {
	// A folder that cannot be read has nothing to offer, so errors are dropped.
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, found fs.DirEntry, _ error) error {
		switch {
		case found == nil, len(paths) == maxWalked, ctx.Err() != nil:
			return fs.SkipAll
		case !found.IsDir():
			paths = append(paths, name)
		case name != "." && strings.HasPrefix(found.Name(), "."):
			return fs.SkipDir
		}
		return nil
	})
	return paths
}

// NewIndex indexes paths and their folders. It leaves out a path that could not be typed.
func NewIndex(paths []string) *Index {
	x := &Index{entries: make([]entry, 0, len(paths))}
	add := func(name string) {
		lower := strings.ToLower(name)
		x.entries = append(x.entries, entry{name, lower, strings.LastIndexByte(lower[:len(lower)-1], '/') + 1})
	}
	folders := map[string]bool{".": true, "/": true}
	untypable := func(r rune) bool { return !unicode.IsPrint(r) || r == '"' || r == utf8.RuneError }
	for _, name := range paths {
		if name == "" || strings.ContainsFunc(name, untypable) {
			continue
		}
		add(name)
		for folder := path.Dir(strings.TrimSuffix(name, "/")); !folders[folder]; folder = path.Dir(folder) {
			folders[folder] = true
			add(folder + "/")
		}
	}
	return x
}

// The ways in which a path can match, from the best to none.
const (
	samePath = iota
	startsPath
	startsName
	inName
	inPath
	scattered
	noMatch
)

func (e *entry) rank(query string) int {
	name := e.lower[e.base:]
	switch {
	case !hasInOrder(e.lower, query):
		return noMatch
	case e.lower == query:
		return samePath
	case strings.HasPrefix(e.lower, query) && e.base <= len(query):
		return startsPath
	case strings.HasPrefix(name, query):
		return startsName
	case strings.Contains(name, query):
		return inName
	case strings.Contains(e.lower, query):
		return inPath
	}
	return scattered
}

func hasInOrder(text, query string) bool {
	for _, r := range query {
		at := strings.IndexRune(text, r)
		if at < 0 {
			return false
		}
		text = text[at+utf8.RuneLen(r):]
	}
	return true
}

// Match returns at most limit paths that have the query's letters in order, in either case. The best and the shortest come first.
func (x *Index) Match(query string, limit int) (paths []string) {
	type hit struct {
		rank int
		path string
	}
	compare := func(a, b hit) int {
		if order := cmp.Or(a.rank-b.rank, len(a.path)-len(b.path)); order != 0 {
			return order
		}
		return strings.Compare(a.path, b.path)
	}
	query = strings.ToLower(strings.TrimPrefix(query, "./"))
	var best []hit
	for i := range x.entries {
		found := hit{x.entries[i].rank(query), x.entries[i].path}
		if found.rank == noMatch || len(best) == limit && compare(found, best[limit-1]) > 0 {
			continue
		}
		at, _ := slices.BinarySearchFunc(best, found, compare)
		best = slices.Insert(best, at, found)
		best = best[:min(len(best), limit)]
	}
	for _, found := range best {
		paths = append(paths, found.path)
	}
	return paths
}

// Query returns what follows the @ of the mention that text ends in, and the whole mention as it was typed.
func Query(text string) (query, typed string, found bool) {
	if at := strings.LastIndex(text, `@"`); at >= 0 && startsWord(text, at) && !strings.ContainsAny(text[at+2:], "\"\n") {
		return text[at+2:], text[at:], true
	}
	at := strings.LastIndexAny(text, " \t\n") + 1
	query, found = strings.CutPrefix(text[at:], "@")
	return query, text[at:], found
}

func startsWord(text string, at int) bool {
	return at == 0 || strings.ContainsAny(text[at-1:at], " \t\n")
}

// Word writes a path as a mention. A folder's is left open, so that the user can go on into it.
func Word(name string) string {
	switch {
	case !strings.Contains(name, " "):
		return "@" + name
	case strings.HasSuffix(name, "/"):
		return `@"` + name
	}
	return `@"` + name + `"`
}
