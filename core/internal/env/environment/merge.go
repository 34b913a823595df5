package environment

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"hmz.local/sdk/plugin/failure"
)

func (r *repository) planMerge(ctx context.Context, from *repository, base, theirs string) (plan merge, err error) {
	plan.Source = theirs
	if from.env.Machine == r.env.Machine && from.gitDir == r.gitDir {
		return plan, errors.New("the source lies in the same worktree; apply a clone() or a worktree()")
	}
	if err := r.fetch(ctx, from, base, theirs); err != nil {
		return plan, err
	}
	if err := r.fetchLFS(ctx, from, base, theirs); err != nil {
		return plan, err
	}
	if theirs, err = r.sparing(ctx, theirs, base); err != nil {
		return plan, err
	}
	if plan.Before, err = r.files(ctx, base); err != nil {
		return plan, err
	}
	after, conflicts, err := r.mergeTrees(ctx, base, plan.Before, theirs)
	plan.After, plan.Conflicts = after, toBytes(conflicts)
	return plan, err
}

// mergeTrees merges into target what has changed from base to source. The files
// that conflict have markers in the tree that it returns.
func (r *repository) mergeTrees(ctx context.Context, base, target, source string) (tree string, conflicts []string, err error) {
	// Before git 2.40, merge-tree finds the base only through commits.
	parent, err := r.commitTree(ctx, base, "base")
	if err != nil {
		return "", nil, err
	}
	args := []string{"merge-tree", "--write-tree", "-z", "--name-only", "--no-messages"}
	for _, side := range [][2]string{{target, "target"}, {source, "source"}} {
		commit, err := r.commitTree(ctx, side[0], side[1], parent)
		if err != nil {
			return "", nil, err
		}
		args = append(args, commit+"^{/"+side[1]+"}") // the same commit, spelt so that the markers name the side
	}
	result, err := r.list(ctx, args...)
	switch {
	case statusOf(err) == 129:
		return "", nil, failure.New(failure.Unsupported, "merging needs git 2.38 or later")
	case len(result) == 0 || err != nil && statusOf(err) != 1:
		return "", nil, fmt.Errorf("git could not merge: %w", err)
	}
	return result[0], result[1:], nil
}

// toBytes prepares paths for JSON, whose strings must be UTF-8.
func toBytes(paths []string) (encoded [][]byte) {
	for _, name := range paths {
		encoded = append(encoded, []byte(name))
	}
	return encoded
}

// fetch copies the objects of some trees that r lacks. They pass through hmz, so
// the two repositories need not be on one machine.
func (r *repository) fetch(ctx context.Context, from *repository, trees ...string) error {
	if from.env.Machine == r.env.Machine && from.commonDir == r.commonDir {
		return nil
	}
	wanted, err := from.line(ctx, append([]string{"rev-list", "--objects", "--no-object-names"}, trees...)...)
	if err != nil {
		return err
	}
	answers, err := r.fed(strings.Fields(wanted), "\n").line(ctx, "cat-file", "--buffer", "--batch-check=%(objectname)")
	var missing []string
	for answer := range strings.SplitSeq(answers, "\n") {
		if id, ok := strings.CutSuffix(answer, " missing"); ok {
			missing = append(missing, id)
		}
	}
	if err != nil || len(missing) == 0 {
		return err
	}
	pack, packer := io.Pipe()
	packed := make(chan error)
	go func() {
		err := from.fed(missing, "\n").stream(ctx, packer, "pack-objects", "-q", "--window=0", "--stdout")
		packer.Close()
		packed <- err
	}()
	unpack := r.git
	unpack.input = pack
	err = unpack.run(ctx, "unpack-objects", "-q")
	pack.Close()
	return errors.Join(err, <-packed)
}
