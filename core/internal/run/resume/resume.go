// Package resume finds the run that --resume means, locks it, and reads what it was asked and what it did.
package resume

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"

	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/config/scope"
	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/config/spec"
	"hmz.local/core/internal/flow/decl"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/flow/journal"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
)

// An Origin is what a journal keeps of its run's request, defaults included.
type Origin struct {
	Lineage   string            `json:"lineage"` // the first epic of the chain of resumes
	Flow      string            `json:"flow"`
	Task      effect.Bytes      `json:"task"`
	Agents    []string          `json:"agents"`
	Envs      []string          `json:"envs,omitempty"`
	Params    map[string]string `json:"params"`
	Fallbacks []string          `json:"fallbacks,omitempty"`
	EnvFiles  []string          `json:"env_files,omitempty"`
	Variables []scope.Typed     `json:"variables,omitempty"`
	// Withheld names the params that a journal of version 2 stored only masked. "" stands for the task.
	Withheld []string `json:"withheld,omitempty"`
}

// An Earlier is the run that is being resumed or continued.
type Earlier struct {
	epic.Summary
	Origin
	History *journal.History // nil after TakeOver
	Secrets secret.Masker    // those that its journal holds
	Move    *journal.Move    // nil unless its workspace has moved

	query Query
}

// Load reads the run that q names. task and params are those of the new request,
// which must give again whatever the earlier run did not store.
func Load(ctx context.Context, q Query, task string, params map[string]string) (*Earlier, error) {
	summary, err := q.find()
	if err != nil {
		return nil, err
	}
	if summary.Python {
		return nil, fmt.Errorf("%s is a run of the Python humanize, which hmz cannot %s; finish it there, or start it anew (docs/reference/python.md)", summary.Name, q.verb())
	}
	held, summary, err := q.lock(ctx, summary)
	if err != nil {
		return nil, err
	}
	defer held.Close()
	e := &Earlier{Summary: summary, query: q}
	if e.History, err = journal.Read(e.Dir); err != nil {
		return nil, err
	}
	if e.Secrets, err = e.History.Unseal(); err != nil {
		return nil, err
	}
	faults := []error{json.Unmarshal(e.History.Request, &e.Origin)}
	if e.MovedTo(q.Workspace) {
		e.moveTo(q.Workspace)
	}
	for _, name := range e.Withheld {
		if _, given := params[name]; name != "" && !given {
			faults = append(faults, fmt.Errorf("param %s held a secret, which was not stored; give -p %[1]s= again", name))
		} else if name == "" && task == "" {
			faults = append(faults, errors.New("the task held a secret, which was not stored; give the task again"))
		}
	}
	return e, errors.Join(faults...)
}

// moveTo rewrites each path of the run that lay in its workspace, which has moved.
func (e *Earlier) moveTo(workspace string) {
	e.Move = journal.NewMove(e.Began.Workspace, workspace)
	e.History.Follow(e.Move)
	e.Flow = e.Move.Path(e.Flow)
	for name, text := range e.Params {
		e.Params[name] = e.Move.Path(text)
	}
	for i, file := range e.EnvFiles {
		e.EnvFiles[i] = e.Move.Path(file)
	}
	for i, text := range e.Envs {
		role, where, _ := strings.Cut(text, "=")
		env, err := spec.ParseEnv(role, where)
		if err == nil && env.Backend == spec.Local {
			env.Workdir = e.Move.Path(env.Workdir)
			e.Envs[i] = env.String()
		}
	}
}

// TakeOver locks the run again, and hands its history to the new run's journal. It keeps no
// reference, since a history can be large. Close held once the new epic says what it has picked up.
func (e *Earlier) TakeOver(ctx context.Context) (history *journal.History, held io.Closer, err error) {
	held, _, err = e.query.lock(ctx, e.Summary)
	history, e.History = e.History, nil
	return history, held, err
}

// Choices returns the run's agents, environments and params, less those that f no longer declares.
func (e *Earlier) Choices(f *decl.Flow) (settings.FlowDefaults, error) {
	agents, err := spec.ParseAgents(e.Agents)
	choices := settings.FlowDefaults{Params: map[string]string{}}
	choices.Agents = slices.DeleteFunc(agents, func(a spec.Agent) bool {
		return !slices.Contains(f.RoleNames(), a.Role)
	})
	for _, text := range e.Envs {
		name, where, _ := strings.Cut(text, "=") // spec.ParseEnvs would split a path at a comma
		if slices.Contains(f.EnvNames(), name) {
			env, fault := spec.ParseEnv(name, where)
			choices.Envs = append(choices.Envs, env)
			err = errors.Join(err, fault)
		}
	}
	for name, text := range f.Decimal(e.Params) { // numbers keep the meaning that they had in that run
		if strings.HasPrefix(name, spec.BudgetPrefix) {
			choices.Params[name] = budget.Decimal(text)
		} else if f.Param(name) != nil {
			choices.Params[name] = text
		}
	}
	return choices, err
}

// Dirs returns the epic folders of the run and of those that it resumed or continued, newest first. Nil has none.
func (e *Earlier) Dirs() (dirs []string) {
	if e == nil {
		return nil
	}
	for _, s := range e.Chain() {
		dirs = append(dirs, s.Dir)
	}
	return dirs
}

// Stranded returns the refusal for a run whose shipped flow has changed and was not stored. It says
// where the run's work is, and how to go on. branches are those on which runs have left work.
func (e *Earlier) Stranded(branches []string) error {
	lines := []string{
		fmt.Sprintf("%s cannot be resumed: an earlier release of hmz began it, and the shipped flow that it ran has changed since.", e.Name),
		"Its work is kept: what it committed or wrote in the workspace is still there.",
	}
	for _, made := range e.History.Copies() {
		if _, err := os.Lstat(made.Root); err == nil {
			lines = append(lines, fmt.Sprintf("Unfinished work is in the %s %s", made.Kind, made.Root))
		}
	}
	for _, branch := range branches {
		lines = append(lines, "Work that this run or another did not land is on the branch "+branch)
	}
	lines = append(lines,
		"To go on, take what you want of that work, and start a new run on what is left to do:",
		"  "+e.commandLine(),
		"Or finish this run with the earlier release: hmz exec --resume="+e.Name)
	return errors.New(strings.Join(lines, "\n"))
}

// commandLine returns a command that starts the run anew.
func (e *Earlier) commandLine() string {
	const longestTask = 200
	words := []string{"hmz", "exec", "-f", e.Flow}
	for _, agent := range e.Agents {
		words = append(words, "-a", agent)
	}
	for _, env := range e.Envs {
		words = append(words, "-e", env)
	}
	for _, name := range slices.Sorted(maps.Keys(e.Params)) {
		flag := "-p"
		key, isBudget := strings.CutPrefix(name, spec.BudgetPrefix)
		if isBudget {
			flag = "-b"
		}
		words = append(words, flag, key+"="+e.Params[name])
	}
	task := string(e.Task)
	switch {
	case len(task) > longestTask || strings.Contains(task, "\n"):
		return shellescape.QuoteCommand(words) + " TASK    # `hmz epic show " + e.Name + "` has the task"
	case task != "":
		words = append(words, "--", task)
	}
	return shellescape.QuoteCommand(words)
}

// A Query says which run to resume.
type Query struct {
	Workspace string
	Epic      string // "" is the workspace's newest run of Flow
	Flow      string // "" is any flow
	Continues bool   // the run is to be continued, and not resumed
}

// verb names what is to be done with the run, for messages. With a "d" it is the participle.
func (q Query) verb() string {
	if q.Continues {
		return "continue"
	}
	return "resume"
}

func (q Query) find() (epic.Summary, error) {
	if q.Epic != "" {
		found, err := epic.Find(q.Workspace, q.Epic)
		if err == nil && found.Imported {
			err = fmt.Errorf("%s was imported, to look at; %s it where it ran", found.Name, q.verb())
		} else if err == nil && !journal.Exists(found.Dir) {
			err = fmt.Errorf("%s has no journal, so it cannot be %sd; start the run anew", found.Name, q.verb())
		}
		return found, err
	}
	all, err := epic.All(q.Workspace)
	if err != nil {
		return epic.Summary{}, err
	}
	for s := range all {
		if !q.matches(s) {
			continue
		}
		// The run was in another folder at this path, so this folder may have a newer run under its old path.
		if s.Began.Folder != paths.Identity(q.Workspace) {
			moved, err := q.findMoved()
			if err == nil && moved.Name > s.Name {
				return moved, nil
			}
		}
		return s, nil
	}
	return q.findMoved()
}

// matches reports whether s has a journal, and is a run of the query's flow.
func (q Query) matches(s epic.Summary) bool {
	module, name, _ := strings.Cut(s.Began.Ref, ":")
	named := q.Flow == "" || q.Flow == s.Began.Flow || q.Flow == s.Began.Ref || q.Flow == module && module == name
	return named && journal.Exists(s.Dir)
}

// findMoved returns the newest run that the workspace had under another path.
func (q Query) findMoved() (epic.Summary, error) {
	all, err := epic.All("")
	if err != nil {
		return epic.Summary{}, err
	}
	advice := ""
	pickedUp := map[string]bool{}
	for s := range all {
		pickedUp[s.Began.PickedUp] = true
		switch {
		case !q.matches(s):
		case s.MovedTo(q.Workspace):
			return s, nil
		case advice == "" && !pickedUp[s.Name] && s.State != string(event.HowDone) && s.WorkspaceIsGone():
			advice = "\n" + s.HowToMove(q.Workspace)
		}
	}
	return epic.Summary{}, errors.New("nothing to " + q.verb() + ": no such run is recorded here; `hmz epic list` shows them" + advice)
}

// lock holds a run against every other resume, and returns its summary as it is now.
func (q Query) lock(ctx context.Context, s epic.Summary) (io.Closer, epic.Summary, error) {
	held, err := journal.Hold(s.Dir)
	switch {
	case !journal.Exists(s.Dir): // hmz gc had the lock first
		if err == nil {
			held.Close()
		}
		return nil, s, fmt.Errorf("%s has just been removed, so it cannot be %sd; start the run anew", s.Name, q.verb())
	case errors.Is(err, journal.ErrHeld):
		return nil, s, q.stillRunning(s)
	case err != nil:
		return nil, s, err
	}
	s, err = q.awaitEnd(ctx, s)
	if err == nil {
		err = q.checkLatest(s)
	}
	if err != nil {
		held.Close()
		return nil, s, err
	}
	return held, s, nil
}

func (q Query) stillRunning(s epic.Summary) error {
	if q.Continues {
		return fmt.Errorf("%s is still running, so it cannot be continued yet; wait for its end, or stop it with `hmz epic stop %[1]s`", s.Name)
	}
	return fmt.Errorf("%s is still running, so it cannot be picked up; stop it, or name another with --resume=EPIC", s.Name)
}

// awaitEnd waits for the last processes of a run that was just killed.
func (q Query) awaitEnd(ctx context.Context, s epic.Summary) (_ epic.Summary, err error) {
	const patience, poll = 10 * time.Second, 10 * time.Millisecond
	deadline := time.Now().Add(patience)
	for s.State == epic.Running && err == nil {
		time.Sleep(poll)
		if time.Now().After(deadline) {
			return s, q.stillRunning(s)
		}
		if ctx.Err() != nil {
			return s, context.Cause(ctx)
		}
		s, err = epic.Find(s.Began.Workspace, s.Name)
	}
	return s, err
}

// checkLatest refuses a run whose conversations and clones a later run has taken over.
func (q Query) checkLatest(s epic.Summary) error {
	all, err := epic.Heads("") // the later run may be in a workspace that has moved
	if err != nil {
		return err
	}
	for other := range all {
		if other.Name <= s.Name {
			break
		}
		if other.Began.PickedUp == s.Name && journal.Exists(other.Dir) {
			return fmt.Errorf("%s was picked up by %s; %s that one", s.Name, other.Name, q.verb())
		}
		if other.Began.Continues == s.Name && journal.Exists(other.Dir) {
			return fmt.Errorf("%s was continued by %s; %s that one", s.Name, other.Name, q.verb())
		}
	}
	return nil
}
