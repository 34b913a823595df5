package flowtest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/flow/decl"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/flow/interp"
)

// A moment is a time on the virtual clock, in seconds since the run began.
type moment float64

func momentOf(d time.Duration) moment { return moment(d.Seconds()) }

func (m moment) unix() int64 { return startTime + int64(m) }

// A person is given by name.
type person string

func (p person) shown() effect.Person {
	return effect.Person{Name: cmp.Or(string(p), "maintainer"), Trusted: !strings.HasPrefix(string(p), "stranger")}
}

// A scriptedIssue is one of forge's "issues".
type scriptedIssue struct {
	Number   int               `json:"number"`
	Title    string            `json:"title"`
	Body     string            `json:"body"`
	Author   person            `json:"author"`
	Labels   []scriptedLabel   `json:"labels"`
	Comments []scriptedComment `json:"comments"`
	At       moment            `json:"at"`
	EditedAt *moment           `json:"edited_at"`
	ClosedAt *moment           `json:"closed_at"`
}

// shown returns the issue as it is at now, without its comments.
func (i *scriptedIssue) shown(now moment) effect.Issue {
	issue := effect.Issue{
		Number: i.Number, URL: fmt.Sprintf("%s/issues/%d", forgeURL, i.Number), Open: i.ClosedAt == nil || now < *i.ClosedAt,
		Title: i.Title, Body: i.Body, Author: i.Author.shown(),
	}
	if i.EditedAt != nil && *i.EditedAt <= now {
		issue.EditedAt = i.EditedAt.unix()
	}
	for _, label := range i.Labels {
		if label.At <= now {
			issue.Labels = append(issue.Labels, effect.Label{Name: label.Name, By: label.By.shown(), At: label.At.unix()})
		}
	}
	return issue
}

type scriptedLabel struct {
	Name string `json:"name"`
	By   person `json:"by"`
	At   moment `json:"at"`
}

func (l *scriptedLabel) UnmarshalJSON(data []byte) error {
	type fields scriptedLabel
	return decodeTextOrDict(data, &l.Name, (*fields)(l))
}

// A scriptedComment is a comment or a review.
type scriptedComment struct {
	Body    string `json:"body"`
	Author  person `json:"author"`
	At      moment `json:"at"`
	Verdict string `json:"verdict"`
	Path    string `json:"path"`
	Line    int    `json:"line"`
	Key     string `json:"key"`   // hmz wrote it under this key
	State   string `json:"state"` // the state that it puts its pull request in
}

func (c *scriptedComment) UnmarshalJSON(data []byte) error {
	type fields scriptedComment
	return decodeTextOrDict(data, &c.Body, (*fields)(c))
}

// shown returns the comment, given its place among those of its issue.
func (c *scriptedComment) shown(number, place int) effect.Comment {
	id := fmt.Sprintf("%d-%d", number, place+1)
	comment := effect.Comment{
		ID: id, URL: forgeURL + "/comments/" + id, At: c.At.unix(), Author: c.Author.shown(),
		Body: c.Body, Verdict: c.Verdict, Path: c.Path, Line: c.Line,
	}
	if c.Key != "" {
		comment.Author = person(forgeUser).shown()
		comment.Own = true
	}
	return comment
}

// shownComments returns the comments that exist at now, oldest first. One that only changes a state is left out.
func shownComments(number int, all []scriptedComment, now moment) (shown []effect.Comment) {
	for i, c := range all {
		if c.At <= now && (c.State == "" || c.Body+c.Verdict != "") {
			shown = append(shown, c.shown(number, i))
		}
	}
	slices.SortStableFunc(shown, func(a, b effect.Comment) int { return cmp.Compare(a.At, b.At) })
	return shown
}

// A scriptedPull is one of forge's "pulls", or a pull request that the flow has opened.
type scriptedPull struct {
	Number  int               `json:"number"`
	Branch  string            `json:"branch"`
	Title   string            `json:"title"`
	Body    string            `json:"body"`
	State   string            `json:"state"`
	Reviews []scriptedComment `json:"reviews"`
	Files   contents          `json:"files"`

	base  string
	draft bool
}

func (p *scriptedPull) state(now moment) string {
	for _, review := range slices.Backward(p.Reviews) {
		if review.State != "" && review.At <= now {
			return review.State
		}
	}
	return cmp.Or(p.State, "open")
}

// readReviews reads a reply of the "reviews" script, which is a text, or the JSON of one review or of a list.
func readReviews(text string) (reviews []scriptedComment, err error) {
	switch {
	case text == "":
		return nil, nil
	case !json.Valid([]byte(text)) || text[0] != '{' && text[0] != '[':
		return []scriptedComment{{Body: text}}, nil
	case text[0] == '{':
		text = "[" + text + "]"
	}
	err = decodeStrictly([]byte(text), &reviews)
	return reviews, err
}

func decodeTextOrDict(data []byte, text *string, dict any) error {
	if data[0] == '"' {
		return json.Unmarshal(data, text)
	}
	return decodeStrictly(data, dict)
}

func decodeStrictly(data []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s cannot be a JSON %s", cmp.Or(wrong.Field, "it"), wrong.Value)
	}
	if err != nil {
		return errors.New(strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}

// read takes one key of run()'s forge=.
func (f *forge) read(thread *starlark.Thread, given entry) error {
	decode := func(into any) error {
		encoded, err := text(thread, given.value)
		if err != nil {
			return err
		}
		return decodeStrictly([]byte(encoded), into)
	}
	var scripts entries
	switch given.name {
	case "issues":
		return decode(&f.issues)
	case "pulls":
		return decode(&f.pulls)
	case "reviews":
		f.reviews = script{source: given.value, finite: true}
		return nil
	case "checks":
		err := scripts.Unpack(given.value)
		for _, check := range scripts {
			f.checks = append(f.checks, checkScript{check.name, &script{source: check.value}})
		}
		return err
	case "errors":
		err := scripts.Unpack(given.value)
		for _, method := range scripts {
			if known := interp.ForgeMethods(); !slices.Contains(known, method.name) {
				return fmt.Errorf("ctx.forge has no method %q; %s", method.name, decl.Hint(method.name, known))
			}
			f.faults[method.name] = &script{source: method.value}
		}
		return err
	}
	return fmt.Errorf("there is no such key; %s", decl.Hint(given.name, []string{"issues", "pulls", "checks", "reviews", "errors"}))
}
