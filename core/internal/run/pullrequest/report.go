package pullrequest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/env/forge/pulltext"
	"hmz.local/core/internal/record/epic"
)

// These keep the whole text within what a server takes.
const (
	longestPart    = 9000
	longestLine    = 200
	longestSubject = 72
	mostListed     = 20
)

// A report is the text of a pull request.
type report struct {
	runs    chain
	secrets secret.Masker
	commits []string // their subjects
	moved   bool     // the branch is not where the last run left it
}

// subject returns the start of the first task, as one short line.
func (r report) subject() string {
	first := r.runs[0].Began
	line, _, _ := strings.Cut(strings.TrimLeft(r.secrets.Text(first.Task), "# \t\r\n"), "\n")
	line = strings.Join(strings.Fields(line), " ")
	if len(line) > longestSubject {
		line = pulltext.Clip(line, max(strings.LastIndexByte(line[:longestSubject], ' '), longestSubject/2))
	}
	return cmp.Or(line, "The work of the flow "+flowName(first))
}

func (r report) title() string { return pulltext.Harmless(r.subject()) }

// flowName leaves out the folders of a flow's path, which are nobody's business.
func flowName(began epic.Began) string { return began.Flow[strings.LastIndexByte(began.Flow, '/')+1:] }

func (r report) parts() []pulltext.Part {
	tasks := r.runs.byTask()
	var outcomes []outcome
	for _, task := range tasks {
		outcomes = append(outcomes, outcomeOf(task))
	}
	last := outcomes[len(outcomes)-1]
	return []pulltext.Part{
		{Name: "task", Heading: "Task", Text: r.tasks(tasks)},
		{Name: "summary", Heading: "What was done", Text: r.summary(outcomes)},
		{Name: "checks", Heading: "Checks", Text: r.checks(last)},
		{Name: "review", Heading: "Review", Text: r.review(last)},
		{Name: "cost", Heading: "Cost", Text: r.cost()},
	}
}

// quote sets off what an agent or a flow wrote.
func (r report) quote(text string, limit int) string {
	return pulltext.Quote(pulltext.Clip(pulltext.Inert(r.secrets.Text(text)), limit))
}

// line is [report.quote] for an item of a list.
func (r report) line(text string) string {
	return pulltext.Clip(pulltext.Inert(strings.Join(strings.Fields(r.secrets.Text(text)), " ")), longestLine)
}

// tasks quotes the user's own words, so an issue that they name is linked, and "fixes #1" closes it.
func (r report) tasks(tasks []chain) string {
	var quotes []string
	for _, task := range tasks {
		text := cmp.Or(strings.TrimSpace(task[0].Began.Task), "(none)")
		quotes = append(quotes, pulltext.Quote(pulltext.Clip(pulltext.Harmless(r.secrets.Text(text)), longestPart/len(tasks))))
	}
	return strings.Join(quotes, "\n\nAnd then:\n\n")
}

func (r report) summary(outcomes []outcome) string {
	var paragraphs []string
	if !r.runs.isFinished() {
		paragraphs = append(paragraphs, fmt.Sprintf("**The run %s, so this work may be unfinished.**", r.runs.ending()))
		if reason, _, _ := strings.Cut(r.runs.last().Reason, "\n"); reason != "" {
			paragraphs = append(paragraphs, r.quote(reason, longestLine*2))
		}
	}
	if r.moved {
		paragraphs = append(paragraphs, "**The branch has changed since the run, so the checks and the review are of other commits.**")
	}
	lead := "In the agent's words:"
	for _, o := range outcomes {
		for _, account := range o.accounts {
			paragraphs = append(paragraphs, lead, r.quote(account, longestPart/len(outcomes)/len(o.accounts)))
			lead = "And then:"
		}
	}
	var commits []string
	for _, subject := range r.commits {
		commits = append(commits, r.line(subject))
	}
	return strings.Join(append(paragraphs, count(len(commits), "commit")+":", list(commits)), "\n\n")
}

func list(items []string) string {
	if more := len(items) - mostListed; more > 0 {
		items = append(items[:mostListed:mostListed], fmt.Sprintf("and %d more", more))
	}
	return "- " + strings.Join(items, "\n- ")
}

func (r report) checks(o outcome) string {
	var items []string
	for _, c := range o.commands {
		item := "`` " + strings.ReplaceAll(r.line(c.text), "``", "`\u200b`") + " `` "
		switch {
		case c.status == 0 && !c.cut:
			item += "passed"
		case c.cut:
			item += "**did not finish**"
		default:
			item += fmt.Sprintf("**failed** with status %d", c.status)
		}
		if c.times > 1 {
			item += fmt.Sprintf(" on the last of its %d runs", c.times)
		}
		if c.at < o.workedAt {
			item += ", but an agent has worked since"
		}
		items = append(items, item+".")
	}
	switch {
	case len(items) == 0:
		return "hmz ran no check."
	case o.check == "":
		return "The run was given no check. The flow ran these commands:\n\n" + list(items)
	}
	return list(items)
}

func (r report) review(o outcome) string {
	if o.reviewedAt == 0 {
		return "No agent reviewed this."
	}
	var verdict struct {
		Done       *bool
		Notes, Why string
	}
	said := o.review
	if json.Unmarshal([]byte(o.review), &verdict) == nil && verdict.Notes+verdict.Why != "" {
		said = verdict.Notes + verdict.Why
	}
	lead := "The reviewing agent said"
	switch {
	case verdict.Done != nil && *verdict.Done:
		lead = "The reviewing agent **approved**"
	case verdict.Done != nil:
		lead = "The reviewing agent **asked for more**"
	}
	if o.reviewedAt < o.workedAt {
		lead += ", before the last of the work"
	}
	return lead + ":\n\n" + r.quote(said, longestPart)
}

func (r report) cost() string {
	spent := spendingOf(r.runs)
	var text string
	switch {
	case spent.isComplete:
		text = "The agents' turns cost " + dollars(spent.dollars)
	case spent.dollars >= 0.01:
		text = "The agents' turns cost at least " + dollars(spent.dollars) + "; the rest is not known"
	default:
		text = "The cost is not known"
	}
	text += fmt.Sprintf(". hmz counted %s in %s of the flow %s.",
		count(int(spent.tokens), "token"), count(len(r.runs), "run"), r.line(flowName(r.runs[0].Began)))
	var agents []string
	for _, run := range r.runs {
		for _, a := range run.Began.Agents {
			model := a.Model[strings.LastIndexByte(a.Model, '/')+1:] // it may be a path
			if agent := r.line(a.Role + ": " + a.CLI + " " + model); !slices.Contains(agents, agent) {
				agents = append(agents, agent)
			}
		}
	}
	if len(agents) > 0 {
		text += "\n\n" + list(agents)
	}
	return text
}

// dollars never rounds a cost down to nothing.
func dollars(amount float64) string {
	if 0 < amount && amount < 0.005 {
		return "less than $0.01"
	}
	return fmt.Sprintf("$%.2f", amount)
}
