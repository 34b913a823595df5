package tui

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"hmz.local/core/internal/agent/adapter"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/flow/flowverse"
	"hmz.local/core/internal/record/board"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/run/action"
	"hmz.local/core/internal/run/checkpoint"
	"hmz.local/core/internal/run/daemon"
	"hmz.local/core/internal/run/live"
	"hmz.local/core/internal/run/plan"
	"hmz.local/core/internal/self/crash"
	"hmz.local/core/internal/self/update"
	"hmz.local/core/internal/ui/setup"
	"hmz.local/core/internal/ui/tui/history"
	"hmz.local/core/internal/ui/tui/mention"
	"hmz.local/sdk/plugin"
)

// A host is all that the interface needs from the rest of hmz. Any method may
// be slow, so none is called on the main loop.
type host interface {
	start(ctx context.Context, request plan.Request) (epic.Summary, error)
	attach(ctx context.Context, name string) (live.Run, error)
	// These act on the named epic, or for "" on the workspace's newest.
	continueRun(ctx context.Context, name, task string) (epic.Summary, error)
	changes(ctx context.Context, name, item string) (changes, error)
	planUndo(ctx context.Context, name string) (undoPlan, error)
	undo(ctx context.Context, plan undoPlan) (checkpoint.Outcome, error)
	files(ctx context.Context) *mention.Index
	// running returns the name of the workspace's newest live run, or "".
	running() (string, error)
	remembered(flow string) (setup.Setup, bool)
	// preset reports whether a flow can start on the project's defaults alone.
	preset(flow string) bool
	// prefer records a flow as the last one used, which hmz offers when it next opens here.
	prefer(flow string) error
	needsTask(flow string) (bool, error)
	flows() []choice
	// clis lists the CLIs, starting with the one that a chat uses when nothing is set up.
	clis(ctx context.Context) ([]foundCLI, error)
	details() (bool, error)
	// release returns a line about a newer hmz, or "".
	release(ctx context.Context) string
	reports() crash.Status
	history() ([]string, error)
	record(line string) error
}

// system is the real host; tests use a fake.
type system struct {
	workspace string
	working   *sync.RWMutex // read-locked during work that hmz must not exit in the middle of
}

func (system) start(ctx context.Context, request plan.Request) (epic.Summary, error) {
	return daemon.Start(ctx, request)
}

func (s system) attach(ctx context.Context, name string) (live.Run, error) {
	summary, _, err := s.find(name)
	if err != nil {
		return nil, err
	}
	return live.Attach(ctx, summary, "tui")
}

// find returns an epic of this workspace, or else a named one of another, and the workspace that it is of.
func (s system) find(name string) (summary epic.Summary, workspace string, err error) {
	summary, err = epic.Find(s.workspace, name)
	if err == nil || name == "" {
		return summary, s.workspace, err
	}
	summary, errAnywhere := epic.Find("", name)
	if errAnywhere != nil {
		return summary, "", errors.Join(err, errAnywhere)
	}
	return summary, summary.Began.Workspace, nil
}

func (s system) continueRun(ctx context.Context, name, task string) (epic.Summary, error) {
	summary, workspace, err := s.find(name)
	if err != nil {
		return summary, err
	}
	return action.Continue(ctx, workspace, summary, task, nil)
}

// changes returns those of an item if it has had a copy to itself, and otherwise those of the whole run.
func (s system) changes(ctx context.Context, name, item string) (changes, error) {
	summary, workspace, err := s.find(name)
	if err != nil {
		return changes{}, err
	}
	if item != "" {
		patch, err := board.Patch(summary.Dir, item)
		if !errors.Is(err, fs.ErrNotExist) {
			return changes{of: item, patch: string(patch)}, err
		}
	}
	diff, err := checkpoint.DiffOf(ctx, workspace, summary, false)
	if err != nil {
		return changes{}, err
	}
	found := changesOfRun(summary.Name, diff)
	if item != "" {
		found.notes = append(found.notes, "this is the whole run, since "+item+" has no changes of its own on record")
	}
	return found, nil
}

func (s system) planUndo(ctx context.Context, name string) (undoPlan, error) {
	summary, workspace, err := s.find(name)
	if err != nil {
		return undoPlan{}, err
	}
	outcome, err := action.PreviewUndo(ctx, workspace, summary)
	return undoPlan{outcome, summary.Name}, err
}

// undo goes on to its end even if the user leaves meanwhile.
func (s system) undo(ctx context.Context, plan undoPlan) (checkpoint.Outcome, error) {
	s.working.RLock()
	defer s.working.RUnlock()
	summary, workspace, err := s.find(plan.name)
	if err != nil {
		return checkpoint.Outcome{}, err
	}
	return action.UndoAsPreviewed(context.WithoutCancel(ctx), workspace, summary, plan.Redone)
}

func (s system) files(ctx context.Context) *mention.Index { return mention.List(ctx, s.workspace) }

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
		return true // let the run start, so that it reports the error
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
	entries, _ := flowverse.List(s.workspace) // the /flow menu reports the error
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

// A foundCLI is a CLI that an adapter serves, whether or not it is installed.
type foundCLI struct {
	name, version string
	fault         string // why it cannot be used, or ""
	missing       bool   // it is not installed, and fault says how to install it
	signedIn      bool   // a key or a sign-in file for it was found
	unverified    bool
}

func (s system) clis(ctx context.Context) (found []foundCLI, err error) {
	s.working.RLock()
	defer s.working.RUnlock()
	user, err := settings.Load()
	if err != nil {
		return nil, err
	}
	finder, err := adapter.NewFinder(user, s.workspace)
	if err != nil {
		return nil, err
	}
	for _, l := range finder.List(ctx) {
		cli := foundCLI{name: l.Name, version: l.CLI.Version, unverified: l.Manifest.Unverified}
		switch err := cmp.Or(l.Err, l.CLI.Err); {
		case l.Err == nil && l.CLI.Added == nil && (l.Manifest.Program == "" || strings.HasPrefix(l.Manifest.Program, plugin.BinaryPrefix)):
			continue // the adapter drives no separate program
		case l.Preset && l.CLI.Path == "":
			continue // only `hmz plugin list` shows the presets that are not installed
		case err == nil:
			cli.signedIn = s.signedIn(l)
		case l.Err == nil && l.CLI.Path == "":
			cli.missing = true
			cli.fault = cmp.Or(l.Manifest.Install, err.Error())
		default:
			cli.fault = err.Error()
		}
		found = append(found, cli)
	}
	slices.SortStableFunc(found, func(a, b foundCLI) int { return a.rank() - b.rank() })
	return found, nil
}

// rank orders the CLIs from the most usable to the least.
func (c foundCLI) rank() int {
	// The rank is the position of the first of these that holds.
	return slices.Index([]bool{c.signedIn, c.fault == "" && !c.unverified, c.fault == "", !c.missing, !c.unverified, true}, true)
}

func (s system) signedIn(l adapter.Listing) bool {
	hasKey := func(key plugin.Key) bool { return os.Getenv(key.Variable) != "" }
	hasFile := func(credential string) bool {
		name, inHome := strings.CutPrefix(credential, "home/")
		_, err := os.Stat(filepath.Join(l.Home(s.workspace), name))
		return inHome && err == nil
	}
	return slices.ContainsFunc(l.Manifest.Keys, hasKey) || slices.ContainsFunc(l.Manifest.Credentials, hasFile)
}
