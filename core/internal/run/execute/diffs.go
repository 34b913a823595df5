package execute

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"hmz.local/core/internal/agent/session"
	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/env/diff"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/record/board"
	"hmz.local/core/internal/record/stream"
	"hmz.local/sdk/plugin/failure"
)

// diffPatience is the most that one look at the files may add to a turn.
const diffPatience = 10 * time.Second

// mostLooks is how many turns look at their files at once. Hundreds would slow each other until all ran out of patience.
const mostLooks = 16

// diffs records what each turn changes. A failure to do so never fails the turn.
type diffs struct {
	wanted   bool // by the settings
	stream   *stream.Stream
	board    *board.Tracker
	looking  chan struct{} // has a value for each look under way
	trackers diff.Pool
	givenUp  sync.Map // the folderKey of each folder in which a diff has failed
}

func folderKey(env *environment.Environment) any { return [2]any{env.Machine, env.Dir} }

// watch notes the state of the files before a turn. Call save after the turn.
func (d *diffs) watch(ctx context.Context, item string, s effect.Session, env *environment.Environment) (save func(session.Reply)) {
	if !d.canLook(env) || !d.awaitRoom(ctx) {
		return func(session.Reply) {}
	}
	defer d.leaveRoom()
	var tracker *diff.Tracker
	isMarked := d.canLook(env) && d.try(ctx, env, func(ctx context.Context) (err error) {
		tracker, err = d.trackers.Take(ctx, env, s.ID)
		if tracker == nil || err != nil {
			return err
		}
		return tracker.Mark(ctx)
	})
	if !isMarked || tracker == nil {
		d.trackers.Discard(tracker)
		return func(session.Reply) {}
	}
	folder := folderName(s.Env, env)
	return func(reply session.Reply) {
		d.awaitRoom(context.WithoutCancel(ctx)) // stopped turns that all looked at once would run out of patience too
		defer d.leaveRoom()
		if ctx.Err() != nil && !d.canLook(env) { // or a stop would wait out the patience of each turn in the queue
			d.trackers.Discard(tracker)
			return
		}
		isSound := true // the tracker has not failed
		// A turn that was stopped gets its diff too.
		isSaved := len(reply.Closing) == 0 || d.try(context.WithoutCancel(ctx), env, func(ctx context.Context) error {
			patch, err := tracker.SinceMark(ctx)
			if err != nil || patch == "" {
				return err
			}
			if err := d.stream.Diff(reply.Closing[0].Step, patch); err != nil {
				return err
			}
			d.board.AddPatch(item, folder, patch)
			if env.Derived && d.board.Use(item, folder) {
				isSound = d.recordNet(ctx, tracker, folder)
			}
			return nil
		})
		if isSaved && isSound {
			d.trackers.Put(tracker)
		} else {
			d.trackers.Discard(tracker)
		}
	}
}

// awaitRoom waits until fewer than mostLooks looks are under way, and reports false if ctx ends first. The wait does not
// count against diffPatience.
func (d *diffs) awaitRoom(ctx context.Context) bool {
	select {
	case d.looking <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (d *diffs) leaveRoom() { <-d.looking }

func (d *diffs) canLook(env *environment.Environment) bool {
	_, failed := d.givenUp.Load(folderKey(env))
	return d.wanted && !failed && env.Grant.Local == grant.All
}

// folderName names a folder on the board, alike in a resume.
func folderName(name effect.Env, env *environment.Environment) string {
	if env.Machine.IsLocal() {
		return env.Dir
	}
	return string(name) + ":" + env.Dir // two machines may have the same path
}

// measureCopy follows a step of the flow's own that may have edited an item's copy.
func (d *diffs) measureCopy(ctx context.Context, item string, name effect.Env, env *environment.Environment) {
	folder := folderName(name, env)
	if !env.Derived || !d.canLook(env) || !d.board.Use(item, folder) || d.board.HasChangedElsewhere(item, folder) {
		return
	}
	if !d.awaitRoom(ctx) {
		return
	}
	defer d.leaveRoom()
	ctx, cancel := context.WithTimeout(ctx, diffPatience)
	defer cancel()
	tracker, err := d.trackers.Take(ctx, env, "")
	if tracker != nil && err == nil && d.recordNet(ctx, tracker, folder) {
		d.trackers.Put(tracker)
	} else {
		d.trackers.Discard(tracker)
	}
}

// recordNet gives the board all that has changed in a copy since it was made, and reports whether that
// could be told. If not, as in a scratch folder, the board keeps the sum of the turns.
func (d *diffs) recordNet(ctx context.Context, tracker *diff.Tracker, folder string) bool {
	patch, err := tracker.SinceOrigin(ctx)
	if err == nil {
		_ = d.board.SetPatch(folder, d.stream.MaskPatch(patch)) // on a full disk, the events stop the run
	}
	return err == nil
}

// try runs look within diffPatience, and reports whether it succeeded. If it fails for a lasting reason, the folder gets no more diffs.
func (d *diffs) try(ctx context.Context, env *environment.Environment, look func(context.Context) error) bool {
	brief, cancel := context.WithTimeoutCause(ctx, diffPatience, fmt.Errorf("git took over %s; have it ignore the large files", diffPatience))
	defer cancel()
	err := look(brief)
	if err == nil || ctx.Err() != nil || failure.KindOf(err) == failure.Dropped {
		return err == nil
	}
	noGit := strings.Contains(err.Error(), "not a git repository") || strings.Contains(err.Error(), "not found")
	if _, told := d.givenUp.LoadOrStore(folderKey(env), true); !told && !noGit {
		d.stream.Note(fmt.Sprintf("the epic will lack the turns' diffs in %s: %v", env.Dir, err))
	}
	return false
}

// forget follows the end of a session.
func (d *diffs) forget(sessionID string) { d.trackers.Leave(sessionID) }
