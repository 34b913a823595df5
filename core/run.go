// Package core runs flows from a Go program, by the same path as `hmz exec`, and
// reads the records of runs.
//
// The program needs no hmz binary, only the adapters: on PATH, or beside itself.
// Runs take their settings, keys and HUMANIZE_HOME from its environment. Later
// versions may add fields, kinds and states, and remove none.
package core

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/run/execute"
	"hmz.local/core/internal/run/plan"
	"hmz.local/sdk/plugin/failure"
)

// A Request says what to run, in the words of `hmz exec`.
type Request struct {
	Workspace string // "" is the working directory
	Flow      string // as -f takes it
	Task      string
	Agents    []string // each as -a takes it
	Envs      []string // each as -e takes it
	Params    []string // each as -p takes it, such as "rounds=3" or "budget.cost=5"
	Fallbacks []string // each as --fallback takes it

	// These are as --env-file, --var, --agent-env and --verifier-env. A relative
	// file is in the workspace, and none changes the program's own environment.
	EnvFiles, Vars, AgentEnv, VerifierEnv []string

	// Allow and NoFence are as --allow and --no-fence. A resume inherits neither.
	Allow   []string
	NoFence bool

	// Resume, unless nil, goes on from an earlier run. The flow, task, agents,
	// environments and params that are left empty are then as they were in that run.
	Resume *Resume
	// Continue, unless nil, runs the flow of an earlier run again on Task, as `hmz epic continue` does.
	Continue *Continue

	// Branch, unless nil, is as --branch: a name, or "" for one of hmz's choosing.
	Branch *string
	// These are as --no-branch, --pr and --no-pr.
	NoBranch, PullRequest, NoPullRequest bool

	// Human answers the flow's and the agents' questions. With nil, nobody is there.
	Human Human
	// OnEvent, unless nil, gets each event in order, one at a time, and the run
	// waits for it. An error stops the run.
	OnEvent func(Event) error
}

// A Resume says which run to go on from, and how.
type Resume struct {
	Epic          string // "" is the newest of the workspace, and of the request's flow
	Redo          int    // as --redo=N, or LastCommand; 0 repeats nothing
	AcceptChanges bool   // as --accept-changes
}

// A Continue says which run to ask for more.
type Continue struct {
	Epic string // "" is the newest of the workspace
}

// LastCommand is the Resume.Redo that stands for --redo with no number.
const LastCommand = plan.LastCommand

// A Human is asked one question at a time.
type Human interface {
	// Ask returns io.EOF once the person has left for good.
	Ask(ctx context.Context, text string, options []string) (string, error)
}

// An Outcome is how a run ended.
type Outcome struct {
	Epic  string // its name
	State State  // Done, Failed or Stopped
	// Success is true if the flow returned, or is endless and spent its budget with nothing unfinished.
	// It is false if a pull request could not be opened, and Reason then says why.
	Success bool
	Reason  string          // "" when done
	Failure failure.Kind    // "" when done
	Value   json.RawMessage // what the flow returned, or gave to fail(); secrets in it are not masked
	Usage   Usage           // of this epic alone
	Branch  string          // the run's own, or ""
}

// Run runs a flow to its end, by when none of its processes is left. Ending ctx
// stops it, and it can be resumed. An error means that the request was refused
// and that nothing began; a run that fails is an Outcome.
func Run(ctx context.Context, request Request) (Outcome, error) {
	inner := plan.Request{
		Workspace: cmp.Or(request.Workspace, "."), Flow: request.Flow, Task: request.Task,
		Agents: request.Agents, Envs: request.Envs, Params: request.Params, Human: request.Human, Resume: (*plan.Resume)(request.Resume),
		Fallbacks: request.Fallbacks, Allow: request.Allow, NoFence: request.NoFence, Continue: (*plan.Continue)(request.Continue),
		Branch: request.Branch, NoBranch: request.NoBranch, PullRequest: request.PullRequest, NoPullRequest: request.NoPullRequest,
		Variables: plan.Variables{Files: request.EnvFiles, Environment: request.Vars, Agent: request.AgentEnv, Verifier: request.VerifierEnv},
	}
	if request.Resume == nil && request.Continue == nil && request.Flow == "" {
		return Outcome{}, errors.New("the request names no flow; set Flow, or Resume")
	}
	var epic string
	if request.OnEvent != nil {
		inner.Sink = event.SinkFunc(func(batch []event.Event) error {
			for _, e := range batch {
				if e.Ending != nil && e.Ending.How == event.HowRefused {
					break // Run returns a refusal as its error
				}
				if err := request.OnEvent(newEvent(epic, e)); err != nil {
					return err
				}
			}
			return nil
		})
	}
	prepared, err := plan.Prepare(ctx, inner)
	if err != nil {
		return Outcome{}, err
	}
	epic = prepared.Epic
	ended := execute.Run(ctx, prepared)
	end := ended.Ending
	if end.How == event.HowRefused {
		return Outcome{}, errors.New(end.Reason)
	}
	outcome := Outcome{
		Epic: epic, State: State(end.How), Success: end.Success,
		Reason: end.Reason, Failure: end.Kind, Value: end.Returned(), Usage: newUsage(ended.Usage),
	}
	if prepared.Branch != nil {
		outcome.Branch = prepared.Branch.Name
	}
	return outcome, nil
}
