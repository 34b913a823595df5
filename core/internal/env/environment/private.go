package environment

import (
	"context"
	"strings"
)

// Private returns what e.Hidden does.
func (e *Environment) Private() []string {
	if e.Hidden == nil {
		return nil
	}
	return e.Hidden()
}

// privateIn returns the private paths under dir, from there.
func (e *Environment) privateIn(dir string) (names []string) {
	for _, hidden := range e.Private() {
		if name, inside := strings.CutPrefix(hidden, strings.TrimSuffix(dir, "/")+"/"); inside {
			names = append(names, name)
		}
	}
	return names
}

// Shows reports whether git would show path to an agent that works in e, hidden or
// not: it is tracked, or it is a file that `git add` would stumble over. Listing
// runs nothing of the repository's, so e need not be fenced.
func (e *Environment) Shows(ctx context.Context, name string, isFolder bool) bool {
	args := []string{"--literal-pathspecs", "ls-files", "-z", "--cached"}
	if !isFolder {
		args = append(args, "--others", "--exclude-standard")
	}
	listed, _ := e.git().list(ctx, append(args, "--", name)...) // it fails outside the repository
	return len(listed) > 0
}
