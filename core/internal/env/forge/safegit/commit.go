package safegit

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"
)

// Apply returns the tree of a commit with some patches applied in turn. It touches no checkout. It refuses to
// change a file that git would pass through a filter, such as LFS or git-crypt, since it runs none.
func (r *Repo) Apply(ctx context.Context, commit string, patches []string) (tree string, err error) {
	if _, err := r.git(ctx, "read-tree", commit); err != nil {
		return "", err
	}
	for _, patch := range patches {
		command := r.inScratch("apply", "--cached", "--whitespace=nowarn", "--allow-empty")
		command.input = patch
		if _, err := r.output(ctx, command); err != nil {
			return "", fmt.Errorf("it does not fit the last commit, as when it builds on changes that you had not committed (%w)", err)
		}
	}
	command := r.inScratch("check-attr", "--cached", "-z", "--stdin", "filter", "working-tree-encoding")
	if command.input, err = r.git(ctx, "diff-index", "--cached", "-z", "--name-only", "--diff-filter=d", commit); err != nil {
		return "", err
	}
	attributes, err := r.output(ctx, command)
	if err != nil {
		return "", err
	}
	for found := range slices.Chunk(splitZero(attributes), 3) { // a path, an attribute and its value
		if value := found[len(found)-1]; value != "unspecified" && value != "unset" {
			return "", fmt.Errorf("git passes %q through the filter %q", found[0], value)
		}
	}
	return r.git(ctx, "write-tree")
}

// Tree returns the tree of a commit.
func (r *Repo) Tree(ctx context.Context, commit string) (string, error) {
	return r.git(ctx, "rev-parse", "--verify", "--end-of-options", commit+"^{tree}")
}

// Commit makes an unsigned commit under the user's name. The same arguments give the same commit.
func (r *Repo) Commit(ctx context.Context, tree, parent, message string, at time.Time) (string, error) {
	name, _ := r.ask(ctx, "config", "--get", "user.name") // each fails if it is not set
	email, _ := r.ask(ctx, "config", "--get", "user.email")
	command := r.inScratch("commit-tree", "-p", parent, tree).with(message)
	for _, who := range []string{"GIT_AUTHOR_", "GIT_COMMITTER_"} {
		command.environ = append(command.environ,
			who+"NAME="+cmp.Or(name, "humanize"), who+"EMAIL="+cmp.Or(email, "humanize@localhost"), fmt.Sprintf("%sDATE=@%d +0000", who, at.Unix()))
	}
	return r.output(ctx, command)
}
