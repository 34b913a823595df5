package run

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"hmz.local/core/internal/agent"
	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/env/environment"
	"hmz.local/sdk/plugin/failure"
)

// diffPatience is the most that one look at the files may add to a turn.
const diffPatience = 10 * time.Second

// diffs records what each turn changes. Its faults never fail one.
type diffs struct {
	wanted   bool // by the settings
	stream   *stream
	trackers sync.Map // session → *environment.Tracker
	givenUp  sync.Map // the folders in which it failed
}

// watch is called before a turn, and what it returns after.
func (d *diffs) watch(ctx context.Context, session string, env *environment.Environment) (save func(agent.Reply)) {
	var tracker *environment.Tracker
	var mark string
	if _, failed := d.givenUp.Load(location{env.Machine, env.Dir}); d.wanted && !failed && env.Grant.Local == grant.All {
		d.try(ctx, session, env, func(ctx context.Context) (err error) {
			if tracker, err = d.tracker(ctx, session, env); tracker != nil && err == nil {
				mark, err = tracker.Mark(ctx)
			}
			return err
		})
	}
	return func(reply agent.Reply) {
		if mark == "" || len(reply.Closing) == 0 {
			return
		}
		// What a turn had done when it was stopped is worth as much.
		d.try(context.WithoutCancel(ctx), session, env, func(ctx context.Context) error {
			patch, err := tracker.Since(ctx, mark)
			if err != nil || patch == "" {
				return err
			}
			return d.stream.diff(reply.Closing[0].Step, patch)
		})
	}
}

func (d *diffs) tracker(ctx context.Context, session string, env *environment.Environment) (*environment.Tracker, error) {
	if kept, ok := d.trackers.Load(session); ok {
		return kept.(*environment.Tracker), nil
	}
	tracker, err := env.Track(ctx)
	if tracker != nil && err == nil {
		d.trackers.Store(session, tracker)
	}
	return tracker, err
}

func (d *diffs) try(ctx context.Context, session string, env *environment.Environment, look func(context.Context) error) {
	brief, cancel := context.WithTimeoutCause(ctx, diffPatience, fmt.Errorf("git took over %s; have it ignore the large files", diffPatience))
	defer cancel()
	err := look(brief)
	if err == nil {
		return
	}
	if d.forget(session); ctx.Err() != nil || failure.KindOf(err) == failure.Dropped {
		return
	}
	noGit := strings.Contains(err.Error(), "not a git repository") || strings.Contains(err.Error(), "not found")
	if _, told := d.givenUp.LoadOrStore(location{env.Machine, env.Dir}, true); !told && !noGit {
		d.stream.note(fmt.Sprintf("the epic will lack the turns' diffs in %s: %v", env.Dir, err))
	}
}

func (d *diffs) forget(session string) {
	if tracker, ok := d.trackers.LoadAndDelete(session); ok {
		_ = tracker.(*environment.Tracker).Close() // or it goes with the run
	}
}
