package environment

import (
	"context"
	"strings"
)

// BranchesUnder returns the repository's branches whose names begin with folder and a slash.
func (e *Environment) BranchesUnder(ctx context.Context, folder string) ([]string, error) {
	r, err := e.audited(ctx)
	if err != nil {
		return nil, err
	}
	names, err := r.line(ctx, "for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads/"+folder+"/")
	return strings.Fields(names), err
}
