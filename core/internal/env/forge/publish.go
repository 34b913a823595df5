package forge

import (
	"context"
	"errors"
)

// Fetch brings a branch of the server into the local repository's objects, and returns its commit,
// or "" if the server has no such branch. It moves no local branch.
func (f *Forge) Fetch(ctx context.Context, branch string) (commit string, err error) {
	return "", errors.ErrUnsupported
}

// Publish pushes a commit of the repository that dir lies in to the proposal's branch, and opens or
// updates the one pull request from that branch. It is safe to repeat, also after a kill. An empty Base
// is the default branch. It pushes only to a branch that is new or that hmz made, never to the default
// one, and never overwrites a commit.
func (f *Forge) Publish(ctx context.Context, dir, commit string, proposal Proposal) (Pull, error) {
	return Pull{}, errors.ErrUnsupported
}

// CommentOnce comments on an issue or a pull request, unless a comment with that key is there already.
func (f *Forge) CommentOnce(ctx context.Context, number int, key, text string) (Comment, error) {
	return Comment{}, errors.ErrUnsupported
}

// IsOwn reports whether hmz wrote a comment, by the mark that [Forge.CommentOnce] leaves in it.
func IsOwn(c Comment) bool { return false }
