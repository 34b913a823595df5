package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"hmz.local/core/internal/config/spec"
	"hmz.local/core/internal/flow/decl"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/run/daemon"
	"hmz.local/core/internal/run/live"
	"hmz.local/core/internal/run/plan"
)

// frontEnd is the kind of front end that a run's record gives for this server.
const frontEnd = "mcp"

// runTools are the tools that start, follow and direct runs.
type runTools struct{ workspace string }

type startInput struct {
	Flow   string         `json:"flow,omitempty" jsonschema:"a flow's name, or its path in the workspace"`
	Task   string         `json:"task,omitempty" jsonschema:"all that the run's agents need to know, since they cannot see this conversation"`
	Agents []string       `json:"agents,omitempty" jsonschema:"each as [role=]cli[/model][:effort]; one without a role fills the other roles"`
	Params map[string]any `json:"params,omitempty" jsonschema:"the flow's params, by name"`
	Budget map[string]any `json:"budget,omitempty" jsonschema:"needed for a new run: one or more of duration (such as 8h), cost (US dollars), output_tokens and quota (such as 30%)"`
	At     string         `json:"at,omitempty" jsonschema:"start later: a local time such as 23:00, or reset for when the subscription's quota returns"`
	Resume string         `json:"resume,omitempty" jsonschema:"go on with this stopped or failed run of start_run; other arguments change what it had, and its budget counts what it has spent"`
}

type answerInput struct {
	Run      string `json:"run" jsonschema:"the run's name"`
	Question string `json:"question" jsonschema:"the question's id, from run_status"`
	Text     string `json:"text" jsonschema:"the answer, or one of the question's options"`
}

type stopInput struct {
	Run string `json:"run" jsonschema:"the run's name"`
}

func (t runTools) addTo(server *mcp.Server) {
	add(server, &mcp.Tool{
		Name: "start_run",
		Description: "Start a flow in the background, now or later. This spends the user's money or quota, up to the budget. " +
			"The run works in a sandbox on a new git branch, from the last commit, and goes on after this conversation ends.",
	}, t.start)
	add(server, &mcp.Tool{
		Name: "run_status", Annotations: reads(),
		Description: "Show a run's state, spending, items of work, open questions, last events and result. Without a run, list this workspace's latest runs.",
	}, t.status)
	add(server, &mcp.Tool{
		Name: "run_diff", Annotations: reads(),
		Description: "Show what a run has changed, as a patch. A long patch comes in pages.",
	}, t.diff)
	add(server, &mcp.Tool{
		Name: "answer", Description: "Answer the open question of a run that start_run started. The question is for the user, so give their answer.",
	}, t.answer)
	add(server, &mcp.Tool{
		Name: "stop_run", Description: "Stop a run that start_run started. Its work stays on its branch, and it can be resumed.",
	}, t.stop)
}

func (t runTools) start(ctx context.Context, in startInput) (string, error) {
	request := plan.Request{
		Delegated: true, Workspace: t.workspace,
		Flow: in.Flow, Task: in.Task, Agents: in.Agents, At: in.At, Values: map[string]string{},
	}
	for name, value := range in.Params {
		request.Values[name] = paramText(value)
	}
	for name, value := range in.Budget {
		request.Values[spec.BudgetPrefix+name] = paramText(value)
	}
	if in.Resume != "" {
		earlier, err := t.findDelegated(in.Resume)
		if err != nil {
			return "", err
		}
		request.Resume = &plan.Resume{Epic: earlier.Name}
	} else if in.Flow == "" {
		return "", errors.New("name a flow; list_flows shows them")
	}
	var notes []string
	request.Sink = event.SinkFunc(func(batch []event.Event) error {
		for _, e := range batch {
			notes = append(notes, "note: "+oneLine(inToolWords(e.Text))+"\n")
		}
		return nil
	})
	started, err := daemon.Detach(ctx, request, "")
	if err != nil {
		return "", fmt.Errorf("no run was started:\n%s", inToolWords(err.Error()))
	}
	return fmt.Sprintf("run: %s\nbranch: %s\nbudget: %s\n%sThe user can follow it with: hmz epic log -f %[1]s",
		started.Name, started.Began.Branch.Name, started.Began.Budget, strings.Join(notes, "")), nil
}

// paramText spells a JSON value as a user would type it after -p.
func paramText(value any) string {
	raw, _ := json.Marshal(value) // it came from JSON
	return decl.Unquoted(raw)
}

func (t runTools) answer(ctx context.Context, in answerInput) (string, error) {
	if in.Question == "" {
		return "", errors.New("give the question's id, which run_status shows")
	}
	run, err := t.attachDelegated(ctx, in.Run)
	if err != nil {
		return "", err
	}
	defer run.Close()
	if err := run.Answer(ctx, in.Question, in.Text); err != nil {
		return "", fmt.Errorf("the answer did not reach the run: %w", err)
	}
	return "The run has the answer.", nil
}

func (t runTools) stop(ctx context.Context, in stopInput) (string, error) {
	run, err := t.attachDelegated(ctx, in.Run)
	if err != nil {
		return "", err
	}
	defer run.Close()
	if err := run.Stop(ctx, false); err != nil {
		return "", fmt.Errorf("the run was not stopped: %w", err)
	}
	return report(ctx, run, longestCall, func(live.Status) bool { return false })
}

// find returns the latest epic of a run in the server's workspace, so that a name stays good after a resume.
func (t runTools) find(name string) (epic.Summary, error) {
	if name == "" {
		return epic.Summary{}, errors.New("name a run; run_status without one lists them")
	}
	found, err := epic.Find(t.workspace, name)
	if err != nil {
		return found, err
	}
	return found.Resumes().Last(), nil
}

// findDelegated returns a run that this server may direct.
func (t runTools) findDelegated(name string) (epic.Summary, error) {
	found, err := t.find(name)
	if err == nil && !found.Began.Delegated {
		err = fmt.Errorf("the user started %s, so only the user can answer, stop or resume it", found.Name)
	}
	return found, err
}

func (t runTools) attachDelegated(ctx context.Context, name string) (live.Run, error) {
	found, err := t.findDelegated(name)
	if err != nil {
		return nil, err
	}
	return live.Attach(ctx, found, frontEnd)
}
