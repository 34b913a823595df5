package cli

import (
	"context"
	"os"
	"os/signal"
	"slices"
	"sync/atomic"
	"syscall"

	"github.com/urfave/cli/v2"
	"golang.org/x/sys/unix"

	"hmz.local/sdk/plugin/failure"
)

// A signalWatch stops a run at the first signal.
type signalWatch struct {
	first atomic.Int32
	// impatient closes at a SIGINT that follows the first signal.
	impatient chan struct{}
	closed    chan struct{}
}

func watchSignals(stop context.CancelCauseFunc) *signalWatch {
	signals := make(chan os.Signal, 8)
	for _, s := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		if !signal.Ignored(s) { // as under nohup
			signal.Notify(signals, s)
		}
	}
	// A write to a closed pipe now fails and does not kill. To ignore the signal
	// would do that too, but every child would inherit it.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	w := &signalWatch{impatient: make(chan struct{}), closed: make(chan struct{})}
	go w.watch(signals, stop)
	return w
}

func (w *signalWatch) watch(signals <-chan os.Signal, stop context.CancelCauseFunc) {
	for {
		select {
		case <-w.closed:
			return
		case received := <-signals:
			number, _ := received.(syscall.Signal)
			if w.first.CompareAndSwap(0, int32(number)) {
				stop(failure.New(failure.Stopped, "received %s", unix.SignalName(number)))
			} else if number == syscall.SIGINT {
				close(w.impatient)
				return
			}
		}
	}
}

// received returns the first signal, or 0.
func (w *signalWatch) received() syscall.Signal { return syscall.Signal(w.first.Load()) }

// close ends the watch. The signals stay caught, so that a late one cannot
// change the exit code of a process that is about to end.
func (w *signalWatch) close() { close(w.closed) }

// untilSignalled returns a context that a signal ends. The process lives on, and can clean up.
func untilSignalled(ctx context.Context) (context.Context, context.CancelFunc) {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // any one pipe or socket raises it, and only that write should fail
	signals := []os.Signal{syscall.SIGINT, syscall.SIGHUP}
	return signal.NotifyContext(ctx, append(slices.DeleteFunc(signals, signal.Ignored), syscall.SIGTERM)...)
}

// interruptible has a signal end do's context and not the process, so that do can
// clear up. If do then fails, the exit code is the signal's.
func interruptible(do cli.ActionFunc) cli.ActionFunc {
	return func(c *cli.Context) error {
		var stop context.CancelCauseFunc
		c.Context, stop = context.WithCancelCause(c.Context)
		defer stop(nil)
		signals := watchSignals(stop)
		defer signals.close()
		err := do(c)
		if signal := signals.received(); signal != 0 && err != nil {
			return &outcome{signal: signal}
		}
		return err
	}
}
