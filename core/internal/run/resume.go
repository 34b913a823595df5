package run

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/config/scope"
	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/config/spec"
	"hmz.local/core/internal/flow"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/flow/journal"
	"hmz.local/core/internal/record/epic"
)

// LastCommand is the [Resume.Redo] that stands for the last command that the flow ran.
const LastCommand = -1

// A Resume asks a run to go on from an earlier one. Whatever the rest of the
// request leaves empty is as it was then.
type Resume struct {
	Epic string // "" is the newest of the workspace, and of the request's flow
	// Redo is the number of the first finished effect to do again, or 0.
	Redo int
	// AcceptChanges goes on live from where a changed flow first differs.
	AcceptChanges bool
}

// An origin is what the journal keeps of a request, defaults included.
type origin struct {
	Lineage   string            `json:"lineage"` // the first epic of the chain
	Flow      string            `json:"flow"`
	Task      effect.Bytes      `json:"task"`
	Agents    []string          `json:"agents"`
	Envs      []string          `json:"envs,omitempty"`
	Params    map[string]string `json:"params"`
	Fallbacks []string          `json:"fallbacks,omitempty"`
	EnvFiles  []string          `json:"env_files,omitempty"`
	Variables []scope.Typed     `json:"variables,omitempty"`
	// Withheld names the params, and the task as "", that a journal of version 2 has only masked.
	Withheld []string `json:"withheld,omitempty"`
}

// An earlier is the run that is being picked up.
type earlier struct {
	epic.Summary
	origin
	history *journal.History
	secrets secret.Masker // those that its journal holds
	move    *journal.Move // nil unless its workspace has moved
}

func (r *Run) origin() origin {
	o := origin{Lineage: r.lineage, Flow: r.request.Flow, Task: effect.Bytes(r.request.Task), Envs: r.envSpecs(), Params: r.typedParams}
	o.EnvFiles, o.Variables = r.envFiles, r.typedVars
	o.Agents, o.Fallbacks = spelt(r.chosen), spelt(r.typedFallbacks())
	return o
}

// pickUp reads the run that the request resumes, and fills in its flow and task.
func pickUp(ctx context.Context, request *Request, typed map[string]string) (*earlier, error) {
	summary, err := findResumable(*request)
	if err != nil {
		return nil, err
	}
	if summary.Python {
		return nil, fmt.Errorf("%s is a run of the Python humanize, which hmz cannot resume; finish it there, or start it anew (docs/differences.md)", summary.Name)
	}
	held, summary, err := claim(ctx, summary)
	if err != nil {
		return nil, err
	}
	defer held.Close()
	e := &earlier{Summary: summary}
	if e.history, err = journal.Read(e.Dir); err != nil {
		return nil, err
	}
	if e.secrets, err = e.history.Unseal(); err != nil {
		return nil, err
	}
	faults := []error{json.Unmarshal(e.history.Request, &e.origin)}
	if e.MovedTo(request.Workspace) {
		e.follow(request.Workspace)
	}
	for _, name := range e.Withheld {
		if _, given := typed[name]; name != "" && !given {
			faults = append(faults, fmt.Errorf("param %s held a secret, which was not stored; give -p %[1]s= again", name))
		} else if name == "" && request.Task == "" {
			faults = append(faults, errors.New("the task held a secret, which was not stored; give the task again"))
		}
	}
	request.Flow, request.Task = cmp.Or(request.Flow, e.Flow), cmp.Or(request.Task, string(e.Task))
	return e, errors.Join(faults...)
}

// preset returns the earlier run's choices, less what the flow no longer declares.
func (e *earlier) preset(f *flow.Flow) (settings.FlowDefaults, error) {
	agents, err := spec.ParseAgents(e.Agents)
	envs, envsErr := recordedEnvs(e.Envs, f)
	preset := settings.FlowDefaults{Envs: envs, Params: map[string]string{}}
	preset.Agents = slices.DeleteFunc(agents, func(a spec.Agent) bool {
		return !slices.ContainsFunc(f.Roles, func(role flow.Role) bool { return role.Name == a.Role })
	})
	for name, text := range f.Decimal(e.Params) { // as that run read them
		if strings.HasPrefix(name, spec.BudgetPrefix) {
			preset.Params[name] = budget.Decimal(text)
		} else if slices.ContainsFunc(f.Params, func(p flow.Param) bool { return p.Name == name }) {
			preset.Params[name] = text
		}
	}
	return preset, errors.Join(err, envsErr)
}

// earlierEpics returns the folders of the runs that this one goes on from, newest first.
func (r *Run) earlierEpics() (dirs []string) {
	if r.earlier == nil {
		return nil
	}
	for s := r.earlier.Summary; !slices.Contains(dirs, s.Dir); {
		dirs = append(dirs, s.Dir)
		if s.EarlierDir() == "" {
			break
		}
		next, err := epic.Open(s.EarlierDir())
		if err != nil {
			break // hmz gc or the user has removed it
		}
		s = next
	}
	return dirs
}
