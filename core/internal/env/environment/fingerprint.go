package environment

import (
	"context"
	"slices"
)

// Fingerprint sums up the environment's files, less what git ignores. Writing
// the same content again, or only committing it, does not change the sum.
func (e *Environment) Fingerprint(ctx context.Context) (string, error) {
	names, err := e.unignored(ctx)
	if err != nil {
		return "", err
	}
	dir, err := e.Machine.OpenDir(e.Dir)
	if err != nil {
		return "", err
	}
	defer dir.Close()
	return dir.Sum(ctx, names)
}

// unignored returns git's list of files, or the whole folder where git has none.
func (e *Environment) unignored(ctx context.Context) ([]string, error) {
	names, err := e.git().list(ctx, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
	if err != nil && statusOf(err) == 0 {
		return nil, err
	}
	if len(names) == 0 {
		return []string{"."}, nil
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}
