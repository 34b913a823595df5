package effect

import (
	"fmt"
	"slices"
	"strings"

	"hmz.local/sdk/plugin/failure"
)

// A Forge is one of the effects on the server that hosts the repository's issues and pull requests; docs/reference/forges.md describes
// them. A flow sees the fields of their results under the JSON names. Times are in seconds since 1970, and 0 if unknown.
type Forge interface {
	Effect
	subject() string
}

// ForgeRepository describes the repository.
type ForgeRepository struct {
	Result Repository `json:"-"`
}

// Op implements [Effect].
func (*ForgeRepository) Op() string { return "forge.repository" }

func (*ForgeRepository) subject() string { return "" }

// ForgeIssues lists the open issues, without their comments.
type ForgeIssues struct {
	Label     string `json:"label,omitempty"`
	Strangers bool   `json:"strangers,omitempty"` // see [WithholdStrangers]

	Result []Issue `json:"-"`
}

// Op implements [Effect].
func (*ForgeIssues) Op() string { return "forge.issues" }

func (e *ForgeIssues) subject() string { return e.Label }

// ForgeIssue reads one issue with its comments.
type ForgeIssue struct {
	Number    int  `json:"number"`
	Strangers bool `json:"strangers,omitempty"`

	Result Issue `json:"-"`
}

// Op implements [Effect].
func (*ForgeIssue) Op() string { return "forge.issue" }

func (e *ForgeIssue) subject() string { return fmt.Sprint("#", e.Number) }

// ForgeComment comments on an issue or a pull request, once for each step.
type ForgeComment struct {
	Number int    `json:"number"`
	Text   string `json:"text"`
	Key    string `json:"key,omitempty"` // if set, the issue gets only one comment with this key, in any run

	Result Comment `json:"-"`
}

// Op implements [Effect].
func (*ForgeComment) Op() string { return "forge.comment" }

func (e *ForgeComment) subject() string { return fmt.Sprintf("#%d: %s", e.Number, e.Text) }

// ForgeFetch brings a branch of the server into the workspace's repository.
type ForgeFetch struct {
	Branch string `json:"branch,omitempty"` // "" is the default branch

	Result string `json:"-"` // its commit, or "" if there is no such branch
}

// Op implements [Effect].
func (*ForgeFetch) Op() string { return "forge.fetch" }

func (e *ForgeFetch) subject() string { return e.Branch }

// ForgePublish keeps a commit on a local branch, pushes it, and opens or updates the branch's pull request.
type ForgePublish struct {
	Commit string `json:"commit"`
	Branch string `json:"branch"`
	Title  string `json:"title,omitempty"` // an empty Title or Body leaves that of an open pull request as it is
	Body   string `json:"body,omitempty"`
	Base   string `json:"base,omitempty"` // "" is the default branch
	Draft  bool   `json:"draft,omitempty"`

	Result Pull `json:"-"`
}

// Op implements [Effect].
func (*ForgePublish) Op() string { return "forge.publish" }

func (e *ForgePublish) subject() string { return e.Branch }

// CheckNew returns an error if e cannot open a pull request, but only update one.
func (e *ForgePublish) CheckNew() error {
	if strings.TrimSpace(e.Title) == "" {
		return failure.New(failure.Script, "%s has no pull request, and a new one needs a title; give publish() a title=", e.Branch)
	}
	return nil
}

// ForgeFindPull finds the pull request from a branch, without its checks and reviews.
type ForgeFindPull struct {
	Branch string `json:"branch"`

	Result *Pull `json:"-"`
}

// Op implements [Effect].
func (*ForgeFindPull) Op() string { return "forge.find_pull" }

func (e *ForgeFindPull) subject() string { return e.Branch }

// ForgePull reads a pull request with its checks and reviews.
type ForgePull struct {
	Number    int  `json:"number"`
	Strangers bool `json:"strangers,omitempty"`

	Result Pull `json:"-"`
}

// Op implements [Effect].
func (*ForgePull) Op() string { return "forge.pull" }

func (e *ForgePull) subject() string { return fmt.Sprint("#", e.Number) }

// ForgeLog reads the end of a check's log.
type ForgeLog struct {
	Check Check `json:"check"`

	Result string `json:"-"`
}

// Op implements [Effect].
func (*ForgeLog) Op() string { return "forge.log" }

func (e *ForgeLog) subject() string { return e.Check.Name }

// A Repository is what the server says of the repository.
type Repository struct {
	Name          string `json:"name"`
	URL           string `json:"url"`
	DefaultBranch string `json:"default_branch"`
	User          string `json:"user"` // whom the token belongs to
}

// A Person has written some text, or put a label on.
type Person struct {
	Name    string `json:"name"`
	Trusted bool   `json:"trusted"` // they may write to the repository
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
	EditedAt int64     `json:"edited_at"`
	Withheld bool      `json:"withheld"` // Title and Body are empty, because a stranger wrote them
}

// A Label is one that an issue has now.
type Label struct {
	Name string `json:"name"`
	By   Person `json:"by"`
	At   int64  `json:"at"`
}

// A Comment is a comment in a conversation, the text of a review, or a review's comment on a line.
type Comment struct {
	ID      string `json:"id"`
	URL     string `json:"url"`
	At      int64  `json:"at"`
	Author  Person `json:"author"`
	Body    string `json:"body"`
	Own     bool   `json:"own"` // hmz wrote it
	Verdict string `json:"verdict"`
	Path    string `json:"path"`
	Line    int    `json:"line"`
}

// A Pull is a pull request.
type Pull struct {
	Number  int       `json:"number"`
	URL     string    `json:"url"`
	State   string    `json:"state"`
	Branch  string    `json:"branch"`
	Base    string    `json:"base"`
	Head    string    `json:"head"`
	Title   string    `json:"title"`
	Body    string    `json:"body"`
	Draft   bool      `json:"draft"`
	Checks  []Check   `json:"checks"`
	Reviews []Comment `json:"reviews"`
}

// A Check is the latest result of one job of CI.
type Check struct {
	ID      string `json:"id"`
	Name    string `json:"name"`
	State   string `json:"state"`
	Summary string `json:"summary"`
	URL     string `json:"url"`
}

// WithholdStrangers takes out of an effect's result what people who may not write to the repository
// have written, unless the effect asks for that. Flows put such text into prompts.
func WithholdStrangers(e Forge) {
	switch e := e.(type) {
	case *ForgeIssues:
		for i := 0; i < len(e.Result) && !e.Strangers; i++ {
			e.Result[i].withhold()
		}
	case *ForgeIssue:
		if !e.Strangers {
			e.Result.withhold()
		}
	case *ForgePull:
		if !e.Strangers {
			e.Result.Reviews = slices.DeleteFunc(e.Result.Reviews, Comment.isStrangers)
		}
	}
}

func (i *Issue) withhold() {
	i.Comments = slices.DeleteFunc(i.Comments, Comment.isStrangers)
	if !i.Author.Trusted {
		i.Title = ""
		i.Body = ""
		i.Withheld = true
	}
}

func (c Comment) isStrangers() bool { return !c.Author.Trusted && !c.Own }
