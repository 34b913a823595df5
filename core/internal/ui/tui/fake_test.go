package tui

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/run/checkpoint"
	"hmz.local/core/internal/run/live"
	"hmz.local/core/internal/run/plan"
	"hmz.local/core/internal/self/crash"
	"hmz.local/core/internal/ui/setup"
	"hmz.local/core/internal/ui/tui/mention"
)

// A fake is both the host and its one run. An empty update breaks the connection.
type fake struct {
	flow    string // of the run; "" until there is one
	found   []foundCLI
	refuses bool
	newer   string
	consent crash.Status
	updates chan live.Update

	mu      sync.Mutex
	records []live.Record
	calls   []string
	lines   []string
}

func (f *fake) call(format string, args ...any) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.refuses {
		return errRefused
	}
	f.calls = append(f.calls, fmt.Sprintf(format, args...))
	return nil
}

func (f *fake) add(events ...event.Event) []live.Record {
	from := len(f.records)
	for _, e := range events {
		n := int64(len(f.records))
		f.records = append(f.records, live.Record{Event: e, Offset: n, Next: n + 1})
	}
	return f.records[from:]
}

func (f *fake) start(_ context.Context, r plan.Request) (epic.Summary, error) {
	if r.Resume != nil {
		return f.Summary(), f.call("%s", strings.Join(append([]string{"resume", r.Resume.Epic}, r.Params...), " "))
	}
	f.flow = r.Flow
	return f.Summary(), f.call("start %s %v %s", r.Flow, r.Agents, r.Task)
}

func (f *fake) attach(context.Context, string) (live.Run, error) {
	if f.refuses {
		return nil, errRefused
	}
	return f, nil
}

func (f *fake) continueRun(_ context.Context, name, task string) (epic.Summary, error) {
	return f.Summary(), f.call("continue %s %s", name, task)
}

func (f *fake) changes(_ context.Context, name, item string) (changes, error) {
	return changes{of: name + item, patch: "diff --git a/x b/x\n@@ -1 +1 @@\n+" + f.flow, notes: []string{f.flow}}, f.call("diff %s %s", name, item)
}

func (f *fake) planUndo(_ context.Context, name string) (undoPlan, error) {
	return undoPlan{checkpoint.Outcome{Files: 1, Paths: []string{f.flow}}, name}, nil
}

func (f *fake) undo(_ context.Context, plan undoPlan) (checkpoint.Outcome, error) {
	return plan.Outcome, f.call("undo %s", plan.name)
}

func (f *fake) files(context.Context) *mention.Index {
	return mention.NewIndex([]string{"src/main.go", "my notes/to do.md"})
}

func (f *fake) running() (string, error) {
	if f.flow == "" {
		return "", nil
	}
	return "epic-1", nil
}

func (f *fake) needsTask(flow string) (bool, error) {
	if flow != "chat" && flow != "review" {
		return false, errors.New("no flow is named " + flow)
	}
	return flow == "review", nil
}

func (f *fake) remembered(string) (setup.Setup, bool)    { return setup.Setup{}, false }
func (f *fake) preset(flow string) bool                  { return flow == "review" }
func (f *fake) prefer(string) error                      { return nil }
func (f *fake) flows() []choice                          { return []choice{{"chat", "Talk."}, {"review", "Look twice."}} }
func (f *fake) clis(context.Context) ([]foundCLI, error) { return f.found, nil }
func (f *fake) details() (bool, error)                   { return false, nil }
func (f *fake) release(context.Context) string           { return f.newer }
func (f *fake) reports() crash.Status                    { return f.consent }
func (f *fake) history() ([]string, error)               { return []string{"from last week"}, nil }
func (f *fake) record(line string) error                 { f.lines = append(f.lines, line); return nil }

func (f *fake) Summary() epic.Summary {
	return epic.Summary{Name: "epic-1", State: epic.Running, Began: epic.Began{Flow: f.flow, Agents: []epic.FilledRole{{Role: "actor"}, {Role: "reviewer"}}}}
}

func (f *fake) Before(offset int64, limit int) ([]live.Record, error) {
	if offset == live.End {
		offset = int64(len(f.records))
	}
	return f.records[max(int(offset)-limit, 0):offset], nil
}

func (f *fake) Say(_ context.Context, to, text string) error { return f.call("say %s %s", to, text) }
func (f *fake) Answer(_ context.Context, id, text string) error {
	return f.call("answer %s %s", id, text)
}
func (f *fake) Stop(_ context.Context, force bool) error   { return f.call("stop %t", force) }
func (f *fake) SetAway(_ context.Context, away bool) error { return f.call("away %t", away) }
func (f *fake) SetClaim(_ context.Context, on bool) error  { return f.call("claim %t", on) }
func (f *fake) Close() error                               { return nil }

func (f *fake) Aside(_ context.Context, to, question string) (string, error) {
	return "about " + question, f.call("aside %s %s", to, question)
}

var errRefused = errors.New("refused by the fake")

func (f *fake) Follow(ctx context.Context, _ int64, each func(live.Update) error) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case u := <-f.updates:
			if u.Records == nil && u.Status == nil {
				return errors.New("the connection broke")
			}
			if err := each(u); err != nil {
				return err
			}
		}
	}
}
