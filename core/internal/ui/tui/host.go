package tui

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/flow/flowverse"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/run"
	"hmz.local/core/internal/run/daemon"
	"hmz.local/core/internal/run/live"
	"hmz.local/core/internal/self/crash"
	"hmz.local/core/internal/self/update"
	"hmz.local/core/internal/ui/setup"
	"hmz.local/core/internal/ui/tui/history"
)

// A host is all that the interface needs from outside. Any of it may be slow,
// so only commands call it.
type host interface {
	start(ctx context.Context, request run.Request) (epic.Summary, error)
	attach(ctx context.Context, name string) (live.Run, error)
	// running names the workspace's newest live run, or is "".
	running() (string, error)
	remembered(flow string) (setup.Setup, bool)
	// preset reports whether a flow can start on the project's defaults alone.
	preset(flow string) bool
	// prefer makes a flow the one that the workspace opens on.
	prefer(flow string) error
	needsTask(flow string) (bool, error)
	flows() []choice
	clis(ctx context.Context) ([]foundCLI, error)
	details() (bool, error)
	// release returns a line about a newer hmz, or "".
	release(ctx context.Context) string
	reports() crash.Status
	history() ([]string, error)
	record(line string) error
}

type system struct {
	workspace string
	looking   *sync.RWMutex // read-locked while CLIs are asked for their versions
}

func (system) start(ctx context.Context, request run.Request) (epic.Summary, error) {
	return daemon.Start(ctx, request)
}

func (s system) attach(ctx context.Context, name string) (live.Run, error) {
	summary, err := epic.Find(s.workspace, name)
	if err != nil {
		var elsewhere error
		if summary, elsewhere = epic.Find("", name); elsewhere != nil {
			return nil, errors.Join(err, elsewhere)
		}
	}
	return live.Attach(ctx, summary, "tui")
}

func (s system) running() (name string, err error) {
	runs, err := epic.Live(s.workspace)
	if len(runs) == 0 {
		return "", err
	}
	return runs[0].Name, nil
}

func (s system) remembered(flow string) (setup.Setup, bool) {
	return setup.Remembered(s.workspace, flow)
}

func (s system) preset(flow string) bool {
	defaults, err := settings.LoadDefaults(s.workspace)
	found, missing := flowverse.Find(s.workspace, flow)
	if err != nil || missing != nil {
		return true // the run will say what is wrong
	}
	given := defaults.For(flow, found.Ref, found.Name)
	return (len(found.Roles) == 0 || len(given.Agents) > 0) && len(found.Trusted) == 0 && !found.Endless
}

func (s system) prefer(flow string) error {
	user, err := settings.Load()
	if err != nil {
		return err
	}
	flow = flowverse.Shown(flow)
	chosen, _, err := user.Remembered(s.workspace, flow)
	if last, _ := user.LastFlow(s.workspace); err != nil || cmp.Or(last, chatFlow) == flow {
		return err
	}
	return settings.Remember(s.workspace, flow, chosen)
}

func (s system) needsTask(flow string) (bool, error) {
	found, err := flowverse.Find(s.workspace, flow)
	return err == nil && found.NeedsTask, err
}

func (s system) flows() (flows []choice) {
	entries, _ := flowverse.List(s.workspace) // /flow says what is broken
	for _, entry := range entries {
		if entry.Flow != nil && !entry.Flow.Hidden {
			flows = append(flows, choice{entry.Name, entry.Flow.Description})
		}
	}
	slices.SortStableFunc(flows, func(a, b choice) int { return cmp.Compare(a.word, b.word) })
	return flows
}

func (system) details() (bool, error) {
	user, err := settings.Load()
	return err == nil && user.Details, err
}

func (system) release(ctx context.Context) string { return update.Notice(ctx) }
func (system) reports() crash.Status              { return crash.Current() }

func (s system) history() ([]string, error) { return history.Load(s.workspace) }
func (s system) record(line string) error   { return history.Append(s.workspace, line) }
