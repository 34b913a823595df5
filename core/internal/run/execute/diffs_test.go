package execute

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/machine"
	"hmz.local/sdk/plugin/failure"
)

// A slowMachine takes most of a look's patience to make a tracker's folder, and then drops the look.
type slowMachine struct {
	machine.Machine
	begun, late atomic.Int32
}

func (*slowMachine) IsLocal() bool { return false }
func (*slowMachine) Drops() int    { return 0 }

func (m *slowMachine) PrivateDir(ctx context.Context) (string, error) {
	m.begun.Add(1)
	time.Sleep(diffPatience - time.Second)
	if ctx.Err() != nil {
		m.late.Add(1)
	}
	return "", failure.New(failure.Dropped, "the link is gone")
}

func TestLooksQueueWithoutLosingPatienceAndHeedAStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := &diffs{wanted: true, looking: make(chan struct{}, mostLooks)}
		slow := new(slowMachine)
		env := &environment.Environment{Machine: slow, Grant: grant.Grant{Local: grant.All}}
		var turns sync.WaitGroup
		for range 3 * mostLooks {
			turns.Go(func() { d.watch(t.Context(), "", effect.Session{}, env) })
		}
		synctest.Wait()
		stopped, stop := context.WithCancel(t.Context())
		stop()
		d.watch(stopped, "", effect.Session{}, env)
		if got := slow.begun.Load(); got != mostLooks {
			t.Errorf("%d looks are under way", got)
		}
		turns.Wait()
		if slow.begun.Load() != 3*mostLooks || slow.late.Load() > 0 {
			t.Errorf("%d looks began, and %d ran out of patience", slow.begun.Load(), slow.late.Load())
		}
	})
}
