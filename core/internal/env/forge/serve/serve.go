// Package serve has the clients of GitHub, Gitea and GitLab. Only hmz-forge may import it. A client
// lasts for one call, and so does all that it has learnt of who may write to the repository.
package serve

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"net/url"
	"slices"
	"strings"
	"time"

	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/env/forge"
	"hmz.local/sdk/plugin/failure"
)

// The words of [forge.Pull], [forge.Check] and [forge.Comment].
const (
	open   = "open"
	closed = "closed"
	merged = "merged"

	pending = "pending"
	passed  = "passed"
	failed  = "failed"

	approved         = "approved"
	changesRequested = "changes_requested"
)

// Connect returns the client for a server, without asking it anything.
func Connect(server forge.Server) (forge.Client, error) {
	web, err := url.Parse(server.URL)
	if err != nil || !settings.GuardsToken(web) {
		return nil, failure.New(failure.Denied, "a token is sent over plain http only to the loopback; give the forge an https:// url")
	}
	var client forge.Client
	switch server.Kind {
	case forge.GitHub:
		client = newGitHub(server, web)
	case forge.Gitea:
		client, err = newGitea(server, web)
	case forge.GitLab:
		client, err = newGitLab(server, web)
	default:
		err = failure.New(failure.Unsupported, "%s knows no forge of the kind %.40q; install hmz again", forge.ProgramName, server.Kind)
	}
	return client, err
}

// collect gathers every page of a list.
func collect[T any](items iter.Seq2[T, error]) (all []T, _ error) {
	for item, err := range items {
		if err != nil {
			return nil, err
		}
		all = append(all, item)
	}
	return all, nil
}

// people remembers who may write to the repository.
type people struct {
	mayWrite func(ctx context.Context, name string) (bool, error)
	known    map[string]bool
}

// named asks the server about a user once. If the server will not tell, the user is not trusted. If it
// is down, that is an error, so that a writer's word is never passed over for good.
func (p *people) named(ctx context.Context, name string) (forge.Person, error) {
	trusted, known := p.known[name]
	if known || name == "" {
		return forge.Person{Name: name, Trusted: trusted}, nil
	}
	trusted, err := p.mayWrite(ctx, name)
	if err != nil && !isWithheld(err) {
		return forge.Person{}, err
	}
	if p.known == nil {
		p.known = map[string]bool{}
	}
	p.known[name] = trusted && err == nil
	return forge.Person{Name: name, Trusted: p.known[name]}, nil
}

// isWithheld reports whether the server has answered that it has no such thing, or none for this token.
func isWithheld(err error) bool {
	kind := failure.KindOf(err)
	return kind == failure.NotFound || kind == failure.Denied
}

func statusOf(err error) int {
	if known, ok := errors.AsType[*failure.Error](err); ok {
		return known.Status
	}
	return 0
}

func notAnIssue(number int) error {
	return failure.New(failure.NotFound, "#%d is a pull request; give the number of an issue", number)
}

// labelFilter returns what to ask a server for. Servers take a comma as "and", so such a label is matched here alone.
func labelFilter(label string) []string {
	if label == "" || strings.Contains(label, ",") {
		return nil
	}
	return []string{label}
}

func sortIssues(issues []forge.Issue) []forge.Issue {
	slices.SortFunc(issues, func(a, b forge.Issue) int { return cmp.Compare(a.Number, b.Number) })
	// A page may repeat an issue of the one before, if another was opened meanwhile.
	return slices.CompactFunc(issues, func(a, b forge.Issue) bool { return a.Number == b.Number })
}

// A pullReader fetches the parts of a pull request that each take requests of their own.
type pullReader interface {
	checks(ctx context.Context, commit string) ([]forge.Check, error)
	Comments(ctx context.Context, number int) ([]forge.Comment, error)
	reviews(ctx context.Context, number int) ([]forge.Comment, error)
}

// withChecksAndReviews adds to a pull request the checks of its head, its reviews and its conversation.
func withChecksAndReviews(ctx context.Context, server pullReader, pull forge.Pull) (_ forge.Pull, err error) {
	pull.Checks, err = server.checks(ctx, pull.Head)
	if err != nil {
		return forge.Pull{}, err
	}
	conversation, err := server.Comments(ctx, pull.Number)
	if err != nil {
		return forge.Pull{}, err
	}
	reviews, err := server.reviews(ctx, pull.Number)
	pull.Reviews = sortComments(append(reviews, conversation...))
	return pull, err
}

func sortComments(comments []forge.Comment) []forge.Comment {
	slices.SortStableFunc(comments, func(a, b forge.Comment) int { return a.At.Compare(b.At) })
	return comments
}

func sortChecks(checks []forge.Check) []forge.Check {
	slices.SortStableFunc(checks, func(a, b forge.Check) int { return cmp.Compare(a.Name, b.Name) })
	return checks
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// preferred returns the open pull request, else the newest, else nil.
func preferred(pulls []forge.Pull) *forge.Pull {
	if len(pulls) == 0 {
		return nil
	}
	slices.SortFunc(pulls, func(a, b forge.Pull) int { return cmp.Compare(b.Number, a.Number) })
	return &pulls[max(0, slices.IndexFunc(pulls, func(p forge.Pull) bool { return p.State == open }))]
}

// draftMarks are the beginnings by which a title makes a draft. hmz writes the first.
type draftMarks []string

// cut returns a title without its mark.
func (m draftMarks) cut(title string) (rest string, isDraft bool) {
	for _, mark := range m {
		if len(title) >= len(mark) && strings.EqualFold(title[:len(mark)], mark) {
			return strings.TrimSpace(title[len(mark):]), true
		}
	}
	return title, false
}

// put returns the title to give the server.
func (m draftMarks) put(title string, isDraft bool) string {
	if _, marked := m.cut(title); isDraft && !marked {
		return m[0] + " " + title
	}
	return title
}

// lastChange returns when an issue last changed in any way, or zero if it never has.
func lastChange(created, updated time.Time) time.Time {
	if updated.After(created) {
		return updated
	}
	return time.Time{}
}
