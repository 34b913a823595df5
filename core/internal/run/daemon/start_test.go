package daemon

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/run/execute"
	"hmz.local/core/internal/run/live"
	"hmz.local/core/internal/run/live/socket"
	"hmz.local/core/internal/run/plan"
)

const asking = `
def main(ctx):
    return [ctx.human.ask("Which?", options = ["red", "blue"]) for _ in range(3)]

flow(main)
`

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %v, want an error with %q", err, words)
	}
}

// inBothModes gives test a request, in a fresh home, and leaves no run or daemon.
func inBothModes(t *testing.T, test func(*testing.T, plan.Request)) {
	for _, mode := range []string{"on", " OFF "} {
		t.Run(mode, func(t *testing.T) {
			work := t.TempDir()
			for name, value := range map[string]string{
				"HOME": t.TempDir(), "HUMANIZE_HOME": t.TempDir(), "TMPDIR": t.TempDir(),
				"HUMANIZE_PRICES": "off", "HUMANIZE_NAME": "ann", "HUMANIZE_DAEMON": mode,
			} {
				t.Setenv(name, value)
			}
			must(t, os.WriteFile(filepath.Join(work, "f.star"), []byte(asking), 0o600))
			t.Cleanup(func() { endAll(t) })
			test(t, plan.Request{Workspace: work, Flow: "./f.star", NoFence: true})
		})
	}
}

func endAll(t *testing.T) {
	machine, err := paths.Machine()
	must(t, err)
	must(t, StopHeld(context.Background()))
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		left, _ := filepath.Glob(filepath.Join(machine, "*.sock"))
		for _, path := range left {
			if conn, pid, err := socket.Dial(context.Background(), path); err == nil && pid > 0 {
				_, _ = syscall.Kill(pid, syscall.SIGTERM), conn.Close()
			}
		}
		if _, err := os.Stat(filepath.Join(machine, recordFile)); len(left) == 0 && err != nil {
			return
		}
	}
	t.Error("a run or the daemon is left")
}

func attach(t *testing.T, summary epic.Summary) live.Run {
	t.Helper()
	attached, err := live.Attach(t.Context(), summary, "test")
	must(t, err)
	t.Cleanup(func() { _ = attached.Close() })
	return attached
}

func await(t *testing.T, attached live.Run, holds func(*live.Status) bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	held, last := errors.New("held"), new(live.Status)
	err := attached.Follow(ctx, live.End, func(u live.Update) error {
		if u.Status != nil {
			if last = u.Status; holds(last) {
				return held
			}
		}
		return nil
	})
	if !errors.Is(err, held) {
		t.Fatalf("gave up (%v) at %+v", err, last)
	}
}

func asks(id string) func(*live.Status) bool {
	return func(s *live.Status) bool { return len(s.Questions) == 1 && s.Questions[0].ID == id }
}

func TestClaimAndAway(t *testing.T) {
	inBothModes(t, func(t *testing.T, request plan.Request) {
		starting, started := context.WithCancel(t.Context())
		summary, err := Start(starting, request)
		started()
		must(t, err)
		holding := 0
		for range held.Range {
			holding++
		}
		if runs, err := epic.Live(""); err != nil || len(runs) != 1 || (holding == 1) != Held() {
			t.Fatalf("%d runs are live and %d held: %v", len(runs), holding, err)
		}
		first, second, ctx := attach(t, summary), attach(t, summary), t.Context()
		must(t, first.SetClaim(ctx, true))
		await(t, second, func(s *live.Status) bool {
			return asks("q1")(s) && s.Claim == "ann@test" && slices.Equal(s.Clients, []string{"ann@test", "ann@test#2"}) &&
				!s.Ticking && len(s.Branches) == 1 && s.Branches[0].About == "Which?"
		})
		wantError(t, second.Answer(ctx, "", "red"), "ann@test has claimed")
		wantError(t, second.SetClaim(ctx, true), "ann@test has claimed")
		wantError(t, second.SetAway(ctx, true), "ann@test has claimed")
		must(t, first.Answer(ctx, "q1", "2"))
		must(t, first.Close())
		await(t, second, func(s *live.Status) bool { return asks("q2")(s) && s.Claim == "" })
		wantError(t, second.Answer(ctx, "q1", "red"), "not open")
		must(t, second.SetAway(ctx, true))
		await(t, second, func(s *live.Status) bool { return s.State == "done" })
		if ended, _ := epic.Open(summary.Dir); string(ended.Value) != `["blue","",""]` {
			t.Errorf("the flow got %s", ended.Value)
		}
		if err := second.Stop(ctx, false); !errors.Is(err, live.ErrOver) {
			t.Errorf("stopping a run that is over: %v", err)
		}
	})
}

func TestAStartThatIsRefusedOrCalledOffLeavesNoRun(t *testing.T) {
	inBothModes(t, func(t *testing.T, request plan.Request) {
		wrong := request
		wrong.Task = "unwanted"
		_, err := Start(t.Context(), wrong)
		wantError(t, err, "takes no task")
		wrong.Task, wrong.Resume = "", new(plan.Resume)
		_, err = Start(t.Context(), wrong)
		wantError(t, err, "nothing to resume")

		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := Start(ctx, request); !errors.Is(err, context.Canceled) {
			t.Fatal(err)
		}
		runs, err := epic.Live("")
		must(t, err)
		for _, summary := range runs { // it may have begun already
			await(t, attach(t, summary), func(s *live.Status) bool { return s.State == "stopped" })
		}
	})
}

func TestASocketThatCannotBeMadeIsOnlyANote(t *testing.T) {
	inBothModes(t, func(t *testing.T, request plan.Request) {
		var told strings.Builder
		request.Sink = event.NewEncoder(&told, "", event.Full)
		prepared, err := plan.Prepare(t.Context(), request)
		must(t, err)
		machine, err := paths.Machine()
		must(t, err)
		obstacle := filepath.Join(machine, "run-"+prepared.Epic+".sock")
		must(t, os.Mkdir(obstacle, 0o700))
		if ended := execute.Run(t.Context(), prepared); !ended.Ending.Success || !strings.Contains(told.String(), "has no socket") {
			t.Errorf("the run told of %s", &told)
		}
		must(t, os.Remove(obstacle))
	})
}
