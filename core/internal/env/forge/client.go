// Package forge works with the server that hosts a repository's issues and pull
// requests: GitHub, Gitea, Forgejo or GitLab. All of it runs outside the fence, and
// the user's token goes to that server and nowhere else.
//
// A write is safe to repeat after a kill. hmz looks at the server before each write, and notes the write in its home
// before it sends it. A git that outlives hmz keeps the branch's lock, so the next hmz waits for it. If a request for a
// pull request or a comment got no answer, the next hmz looks for its result for ten seconds before it asks again.
// Only a server that takes longer than that to carry out an abandoned request could get a comment twice.
package forge

import (
	"context"
	"time"
)

// A Client asks one repository's server. Its methods fetch every page of a list, and wait out a
// rate limit for up to 15 minutes. An error has a failure.Kind, names the cause and the next step, and holds no token.
type Client interface {
	// About describes the repository, and the user whom the token belongs to.
	About(ctx context.Context) (About, error)
	// Issues returns the open issues with a label, oldest first, without their comments. "" means any label.
	Issues(ctx context.Context, label string) ([]Issue, error)
	// Issue returns an issue, open or closed, with its comments.
	Issue(ctx context.Context, number int) (Issue, error)
	// Comments returns the conversation of an issue or a pull request, oldest first.
	Comments(ctx context.Context, number int) ([]Comment, error)
	// AddComment always adds a comment. A caller that may repeat itself looks at Comments first.
	AddComment(ctx context.Context, number int, text string) (Comment, error)
	// FindPull returns the open pull request from a branch of this repository, else the newest
	// closed one, else nil. It leaves out the checks and the reviews.
	FindPull(ctx context.Context, branch string) (*Pull, error)
	// OpenPull opens a pull request.
	OpenPull(ctx context.Context, proposal Proposal) (Pull, error)
	// EditPull replaces a pull request's title and text.
	EditPull(ctx context.Context, number int, title, body string) (Pull, error)
	// Pull returns a pull request with the checks of its head, and its reviews.
	Pull(ctx context.Context, number int) (Pull, error)
	// Log returns the end of a check's log, or else whatever the server says of that check.
	Log(ctx context.Context, check Check) (string, error)
}

// About is what the server says of a repository.
type About struct {
	Name          string `json:"name"` // as owner/name
	URL           string `json:"url"`
	DefaultBranch string `json:"default_branch"`
	User          string `json:"user"` // the token's; "" if the server does not tell, as for a job's token
}

// A Person is the author of some text, or the one who put a label on.
type Person struct {
	Name string `json:"name"`
	// Trusted says that the person may write to the repository. It is false if that is not known.
	Trusted bool `json:"trusted"`
}

// An Issue is never a pull request.
type Issue struct {
	Number   int       `json:"number"`
	URL      string    `json:"url"`
	Open     bool      `json:"open"`
	Title    string    `json:"title"`
	Body     string    `json:"body"`
	Author   Person    `json:"author"`
	Labels   []Label   `json:"labels"`
	Comments []Comment `json:"comments"`
	// EditedAt is when the title or the body last changed, or zero if neither has. Where the server does
	// not tell, it is the last time that anything about the issue changed, so it is never too early.
	EditedAt time.Time `json:"edited_at,omitzero"`
}

// A Label is one that an issue has now.
type Label struct {
	Name string    `json:"name"`
	By   Person    `json:"by"` // who last put it on
	At   time.Time `json:"at,omitzero"`
}

// A Comment is a comment in a conversation, the text of a review, or a review's comment on a line.
type Comment struct {
	ID     string    `json:"id"` // unique among all three kinds
	URL    string    `json:"url"`
	At     time.Time `json:"at"`
	Author Person    `json:"author"`
	Body   string    `json:"body"`
	// Verdict is "approved" or "changes_requested" on a review that has one.
	Verdict string `json:"verdict,omitempty"`
	Path    string `json:"path,omitempty"`
	Line    int    `json:"line,omitempty"`
}

// A Proposal asks for a pull request from Branch into Base.
type Proposal struct {
	Branch string `json:"branch"`
	Base   string `json:"base"`
	Title  string `json:"title"`
	Body   string `json:"body"`
	Draft  bool   `json:"draft"`
}

// A Pull is a pull request, or on GitLab a merge request.
type Pull struct {
	Proposal
	Number int     `json:"number"`
	URL    string  `json:"url"`
	State  string  `json:"state"` // open, closed or merged
	Head   string  `json:"head"`  // the branch's commit
	Checks []Check `json:"checks"`
	// Reviews has the reviews, their comments on lines, and the conversation, oldest first.
	Reviews []Comment `json:"reviews"`
}

// A Check is the latest result of one job of CI, on one commit.
type Check struct {
	ID      string `json:"id"`
	Name    string `json:"name"`
	State   string `json:"state"` // pending, passed or failed
	Summary string `json:"summary"`
	URL     string `json:"url"`
}
