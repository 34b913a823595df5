package control

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/run/plan"
)

// bounded is a script that runs "$1" for 30 s at most, then kills all that it started.
// The shell keeps the time, since the command for a run's end outlives hmz.
const bounded = `{ sleep 30; kill -KILL 0; } & /bin/sh -c "$1"; status=$?; trap '' TERM; kill -TERM 0; exit $status`

// maxNotifying is how many commands may run at once. Further alerts are dropped, except the run's end.
const maxNotifying = 16

// A notifier runs the user's command for each event that alerts.
type notifier struct {
	command, dir, epic string
	complain           func(string)
	running            atomic.Int32
}

func newNotifier(p *plan.Plan, complain func(string)) *notifier {
	n := &notifier{command: p.Request.Notify, dir: p.Request.Workspace, epic: p.Epic, complain: complain}
	if n.command == "" {
		// The user did not choose to run the settings' command among files that agents write.
		home, _ := os.UserHomeDir()
		n.command = p.Settings.Notify
		n.dir = cmp.Or(home, "/")
	}
	return n
}

// tell starts the command for each event that alerts, and does not wait for it.
// The command has hmz's environment, and its output is dropped. Its failure is a note while the run lasts.
func (n *notifier) tell(events []event.Event) {
	if n.command == "" {
		return
	}
	for _, e := range events {
		if !e.Alerts() || e.Kind != event.Ended && n.running.Load() >= maxNotifying {
			continue
		}
		cmd, err := n.start(e)
		n.running.Add(1)
		go func() {
			defer n.running.Add(-1)
			if err == nil {
				err = cmd.Wait()
			}
			if err != nil {
				n.complain(fmt.Sprintf("the notify command failed (%v); try it by hand, with a line of JSON on stdin", err))
			}
		}()
	}
}

func (n *notifier) start(e event.Event) (*exec.Cmd, error) {
	dir, err := paths.Machine()
	if err != nil {
		return nil, err
	}
	// Unlike a pipe, a file takes a long event at once, and needs no writer to stay.
	input, err := os.CreateTemp(dir, ".notify")
	if err != nil {
		return nil, err
	}
	defer input.Close()
	if err := os.Remove(input.Name()); err != nil {
		return nil, err
	}
	if err := event.NewEncoder(input, n.epic, event.Full).Write([]event.Event{e}); err != nil {
		return nil, err
	}
	if _, err := input.Seek(0, io.SeekStart); err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(context.Background(), "/bin/sh", "-c", bounded, "hmz-notify", n.command)
	cmd.Dir = n.dir
	cmd.Stdin = input
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd, cmd.Start()
}
