package forge

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"hmz.local/core/internal/env/forge/pulltext"
)

// CommentOnce comments on an issue or a pull request, unless a comment with that key is there already.
// It masks the text. Give it a run's secrets with [WithSecrets].
func (f *Forge) CommentOnce(ctx context.Context, number int, key, text string) (Comment, error) {
	about, err := f.About(ctx)
	if err != nil {
		return Comment{}, err
	}
	record, err := f.lockRecord(ctx, fmt.Sprintf("comment %d %s", number, key))
	if err != nil {
		return Comment{}, err
	}
	defer record.close()
	find := func() (*Comment, error) {
		comments, err := f.Comments(ctx, number)
		for _, c := range comments {
			byUser := about.User != "" && strings.EqualFold(c.Author.Name, about.User)
			if pulltext.HasKey(c.Body, key) && (byUser || IsOwn(c)) {
				return &c, nil
			}
		}
		return nil, err
	}
	existing, err := findSettled(ctx, record, find)
	if err != nil {
		return Comment{}, err
	}
	if existing != nil {
		return *existing, nil
	}
	text = pulltext.Comment(maskText(f.knownSecrets(ctx), text), key)
	return createOnce(record, find, func() (Comment, error) { return f.AddComment(ctx, number, text) })
}

// jobUsers write the comments of a CI job's token. The servers let nobody register these names.
var jobUsers = []string{"gitea-actions", "forgejo-actions"}

// IsOwn reports whether hmz wrote a comment, by the mark that [Forge.CommentOnce] leaves in it. Anybody can copy
// a mark, so it counts only from one who may write to the repository, from a CI job, and from an installed app.
func IsOwn(c Comment) bool {
	isJob := slices.Contains(jobUsers, c.Author.Name) || strings.HasSuffix(c.Author.Name, "[bot]")
	return pulltext.IsMarked(c.Body) && (c.Author.Trusted || isJob)
}
