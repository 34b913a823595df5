package flowtest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/flow/interp"
	"hmz.local/core/internal/flow/permit"
	"hmz.local/sdk/plugin/failure"
)

// The facts of the scripted forge.
const (
	forgeURL      = "https://forge.invalid/owner/project"
	forgeUser     = "hmz"
	defaultBranch = "main"
	firstPull     = 101
)

// A forge simulates the server of the workspace's repository.
type forge struct {
	sim  *simulator
	repo *repository

	issues  []scriptedIssue
	pulls   []scriptedPull
	checks  []checkScript
	reviews script
	faults  map[string]*script // by method

	pushes  map[string][]push // by branch, in the order made; a person's may lie in the future
	fetched map[string]bool   // the commits that the flow has fetched

	comments, published []starlark.Value
}

type checkScript struct {
	name string
	*script
}

// A push moves a branch of the server, and starts its checks.
type push struct {
	commit   string
	at       moment
	byPerson bool
	checks   []checkRun
}

type checkRun struct {
	name string
	*reply
}

// newForge reads run()'s forge=. The simulator has its environments by then.
func newForge(sim *simulator, given entries) (*forge, error) {
	workspace := sim.envs[effect.Workspace]
	f := &forge{sim: sim, repo: workspace.repo, faults: map[string]*script{}, fetched: map[string]bool{}}
	for _, entry := range given {
		if err := f.read(sim.thread, entry); err != nil {
			return nil, fmt.Errorf("forge: %s: %w", entry.name, err)
		}
	}
	start := f.repo.add(commit{files: workspace.withChanges(nil, nil)})
	f.pushes = map[string][]push{defaultBranch: {{commit: start}}}
	for i := range f.issues {
		f.issues[i].Number = cmp.Or(f.issues[i].Number, i+1)
	}
	for i := range f.pulls {
		pull := &f.pulls[i]
		pull.Number = cmp.Or(pull.Number, firstPull+i)
		head := f.commitOn(start, pull.Branch, pull.Files)
		if err := f.push(pull.Branch, push{commit: head}, f.request(pull, head, new([]starlark.Value))); err != nil {
			return nil, fmt.Errorf("forge: checks: %w", err)
		}
	}
	return f, nil
}

func (f *forge) now() moment { return momentOf(f.sim.now) }

// schedule makes p carry out e, unless the method's script of errors fails it.
func (f *forge) schedule(p *pending, e effect.Forge) error {
	method := strings.TrimPrefix(e.Op(), "forge.")
	request := starlark.StringDict{"method": starlark.String(method), "number": starlark.None, "branch": starlark.None}
	switch e := e.(type) {
	case *effect.ForgeIssue:
		request["number"] = starlark.MakeInt(e.Number)
	case *effect.ForgeComment:
		request["number"] = starlark.MakeInt(e.Number)
	case *effect.ForgePull:
		request["number"] = starlark.MakeInt(e.Number)
	case *effect.ForgeFetch:
		request["branch"] = starlark.String(cmp.Or(e.Branch, defaultBranch))
	case *effect.ForgeFindPull:
		request["branch"] = starlark.String(e.Branch)
	case *effect.ForgePublish:
		request["branch"] = starlark.String(e.Branch)
		if err := permit.CheckPublished(e.Branch, ""); err != nil {
			return err
		}
		f.repo.kept[e.Branch] = e.Commit
	}
	r, err := f.sim.answer(p, f.faults[method], f.sim.record(new([]starlark.Value), request))
	p.finish = func() error {
		if r != nil && r.kind != "" {
			return r.act(f.sim.envs[effect.Workspace])
		}
		err := f.do(p.step, e)
		effect.WithholdStrangers(e)
		return err
	}
	return err
}

func (f *forge) do(step effect.Step, request effect.Forge) error {
	switch e := request.(type) {
	case *effect.ForgeRepository:
		e.Result = effect.Repository{Name: "owner/project", URL: forgeURL, DefaultBranch: defaultBranch, User: forgeUser}
	case *effect.ForgeIssues:
		e.Result = f.openIssues(e.Label)
	case *effect.ForgeIssue:
		issue := f.issue(e.Number)
		if issue == nil {
			return failure.New(failure.NotFound, "there is no issue #%d", e.Number)
		}
		e.Result = issue.shown(f.now())
		e.Result.Comments = shownComments(e.Number, issue.Comments, f.now())
	case *effect.ForgeComment:
		return f.comment(step, e)
	case *effect.ForgeFetch:
		e.Result = f.head(cmp.Or(e.Branch, defaultBranch)).commit
		f.fetched[e.Result] = true
	case *effect.ForgePublish:
		return f.publish(step, e)
	case *effect.ForgeFindPull:
		if pull := f.pullFrom(e.Branch); pull != nil {
			e.Result = new(f.summary(pull))
		}
	case *effect.ForgePull:
		pull := f.pull(e.Number)
		if pull == nil {
			return failure.New(failure.NotFound, "there is no pull request #%d", e.Number)
		}
		e.Result = f.detail(pull)
	case *effect.ForgeLog:
		e.Result = f.log(e.Check)
	}
	return nil
}

func (f *forge) openIssues(label string) (issues []effect.Issue) {
	for _, scripted := range f.issues {
		issue := scripted.shown(f.now())
		hasLabel := label == "" || slices.ContainsFunc(issue.Labels, func(l effect.Label) bool { return l.Name == label })
		if scripted.At <= f.now() && issue.Open && hasLabel {
			issues = append(issues, issue)
		}
	}
	return issues
}

func (f *forge) issue(number int) *scriptedIssue {
	if i := slices.IndexFunc(f.issues, func(i scriptedIssue) bool { return i.Number == number && i.At <= f.now() }); i >= 0 {
		return &f.issues[i]
	}
	return nil
}

func (f *forge) pull(number int) *scriptedPull {
	if i := slices.IndexFunc(f.pulls, func(p scriptedPull) bool { return p.Number == number }); i >= 0 {
		return &f.pulls[i]
	}
	return nil
}

// pullFrom returns the newest pull request from a branch, or nil.
func (f *forge) pullFrom(branch string) *scriptedPull {
	for i, pull := range slices.Backward(f.pulls) {
		if pull.Branch == branch {
			return &f.pulls[i]
		}
	}
	return nil
}

func (f *forge) comment(step effect.Step, e *effect.ForgeComment) error {
	var all *[]scriptedComment
	if issue := f.issue(e.Number); issue != nil {
		all = &issue.Comments
	} else if pull := f.pull(e.Number); pull != nil {
		all = &pull.Reviews
	} else {
		return failure.New(failure.NotFound, "there is no issue or pull request #%d", e.Number)
	}
	key := cmp.Or(e.Key, step.ID+" "+e.Text)
	place := slices.IndexFunc(*all, func(c scriptedComment) bool { return c.Key == key })
	if place < 0 {
		place = len(*all)
		*all = append(*all, scriptedComment{Body: e.Text, At: f.now(), Key: key})
		f.sim.record(&f.comments, starlark.StringDict{"number": starlark.MakeInt(e.Number), "text": starlark.String(e.Text), "key": starlark.String(e.Key)})
	}
	e.Result = (*all)[place].shown(e.Number, place)
	return nil
}

// head returns the latest push to a branch so far, or the zero push.
func (f *forge) head(branch string) (latest push) {
	for _, p := range f.pushes[branch] {
		if latest.at <= p.at && p.at <= f.now() {
			latest = p
		}
	}
	return latest
}

// follows reports whether a commit builds on the head of a branch. A commit that a scripted
// command made up has no known parent, so it is taken to build on all that the flow has seen.
func (f *forge) follows(id string, head push) bool {
	_, knowsCommit := f.repo.commits[id]
	_, knowsHead := f.repo.commits[head.commit]
	if !knowsCommit || !knowsHead {
		return !head.byPerson || f.fetched[head.commit]
	}
	for id != "" && id != head.commit {
		id = f.repo.commits[id].parent
	}
	return id != ""
}

func (f *forge) publish(step effect.Step, e *effect.ForgePublish) error {
	head := f.head(e.Branch)
	pull := f.pullFrom(e.Branch)
	if pull != nil && pull.state(f.now()) != "open" {
		e.Result = f.summary(pull)
		if e.Result.State == "merged" && e.Commit == head.commit {
			return nil
		}
		return failure.New(failure.Denied, "the pull request from %s is %s; publish under another branch name", e.Branch, e.Result.State)
	}
	if !f.follows(e.Commit, head) {
		return failure.New(failure.Conflict, "the server's %s has commits that %s lacks; the work is on the local branch", e.Branch, e.Commit)
	}
	if pull == nil {
		if err := e.CheckNew(); err != nil {
			return err
		}
		f.pulls = append(f.pulls, scriptedPull{Number: firstPull + len(f.pulls), Branch: e.Branch, base: e.Base, draft: e.Draft})
		pull = &f.pulls[len(f.pulls)-1]
	}
	pull.Title = cmp.Or(e.Title, pull.Title)
	pull.Body = cmp.Or(e.Body, pull.Body)
	request := f.request(pull, e.Commit, &f.published)
	if e.Commit != head.commit {
		err := f.push(e.Branch, push{commit: e.Commit, at: f.now()}, request)
		if err == nil {
			err = f.review(pull, e.Commit, request)
		}
		if err != nil {
			return f.sim.abort(step, err)
		}
	}
	e.Result = f.summary(pull)
	return nil
}

// request describes a head of a pull request to a script, and adds that to list.
func (f *forge) request(pull *scriptedPull, head string, list *[]starlark.Value) starlark.Value {
	return f.sim.record(list, starlark.StringDict{
		"number": starlark.MakeInt(pull.Number), "branch": starlark.String(pull.Branch), "commit": starlark.String(head),
		"title": starlark.String(pull.Title), "body": starlark.String(pull.Body), "files": stringDict(f.repo.commits[head].files),
	})
}

// push moves a branch, and asks the scripts of the checks how they will end.
func (f *forge) push(branch string, p push, request starlark.Value) error {
	for _, check := range f.checks {
		r, err := check.next(f.sim.thread, request)
		if err != nil {
			return err
		}
		if r != nil {
			p.checks = append(p.checks, checkRun{check.name, r})
		}
	}
	f.pushes[branch] = append(f.pushes[branch], p)
	return nil
}

// review asks the script of the reviews what people will do about a new head.
func (f *forge) review(pull *scriptedPull, head string, request starlark.Value) error {
	r, err := f.reviews.next(f.sim.thread, request)
	if r == nil {
		return err
	}
	reviews, err := readReviews(r.text)
	if err != nil {
		return fmt.Errorf("forge: reviews: %w", err)
	}
	at := f.now() + momentOf(r.takes)
	for _, review := range reviews {
		review.At = max(review.At, at)
		pull.Reviews = append(pull.Reviews, review)
	}
	if len(r.write) == 0 {
		return nil
	}
	theirs := &environment{tree: newTree("/", f.repo.commits[head].files)}
	if err := theirs.write(r.write); err != nil {
		return err
	}
	head = f.repo.add(commit{head, "a person's commit", theirs.files})
	return f.push(pull.Branch, push{commit: head, at: at, byPerson: true}, f.request(pull, head, new([]starlark.Value)))
}

// commitOn makes a commit that lays files over those of its parent.
func (f *forge) commitOn(parent, message string, files contents) string {
	all := maps.Clone(f.repo.commits[parent].files)
	maps.Copy(all, files)
	return f.repo.add(commit{parent, message, all})
}

// summary returns a pull request without its checks and reviews.
func (f *forge) summary(p *scriptedPull) effect.Pull {
	return effect.Pull{
		Number: p.Number, URL: fmt.Sprintf("%s/pulls/%d", forgeURL, p.Number), State: p.state(f.now()), Branch: p.Branch,
		Base: cmp.Or(p.base, defaultBranch), Head: f.head(p.Branch).commit, Title: p.Title, Body: p.Body, Draft: p.draft,
	}
}

func (f *forge) detail(p *scriptedPull) effect.Pull {
	pull := f.summary(p)
	pull.Reviews = shownComments(p.Number, p.Reviews, f.now())
	head := f.head(p.Branch)
	for _, run := range head.checks {
		check := effect.Check{ID: checkID(p.Branch, head, run), Name: run.name, State: "passed", URL: forgeURL + "/checks/" + run.name}
		if f.now() < head.at+momentOf(run.takes) {
			check.State = "pending"
		} else if run.status != 0 {
			check.State = "failed"
		}
		pull.Checks = append(pull.Checks, check)
	}
	return pull
}

func checkID(branch string, p push, run checkRun) string {
	return branch + " " + p.commit + " " + run.name
}

func (f *forge) log(check effect.Check) string {
	branch, _, _ := strings.Cut(check.ID, " ")
	for _, p := range f.pushes[branch] {
		for _, run := range p.checks {
			if checkID(branch, p, run) == check.ID {
				return run.text
			}
		}
	}
	return ""
}

// allPulls returns every pull request as it is now.
func (f *forge) allPulls() starlark.Value {
	var pulls []effect.Pull
	for i := range f.pulls {
		pulls = append(pulls, f.detail(&f.pulls[i]))
	}
	return interp.ForgeValue(pulls)
}
