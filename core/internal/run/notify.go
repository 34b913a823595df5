package run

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
)

// bounded runs "$1" for 30 s at most, and leaves nothing of it. The limit is the
// shell's, since the command for a run's end outlives hmz.
const bounded = `{ sleep 30; kill -KILL 0; } & /bin/sh -c "$1"; status=$?; trap '' TERM; kill -TERM 0; exit $status`

// maxNotifying keeps a flood of limits from becoming one of processes.
const maxNotifying = 16

// A notifier runs the user's command for each event that alerts.
type notifier struct {
	command, dir, epic string
	complain           func(string)
	running            atomic.Int32
}

// newNotifier returns nil if there is no command.
func (r *Run) newNotifier(complain func(string)) *notifier {
	n := &notifier{command: cmp.Or(r.request.Notify, r.user.Notify), dir: r.request.Workspace, epic: r.name, complain: complain}
	if n.command == "" {
		return nil
	}
	if r.request.Notify == "" { // the user did not choose to run it among files that agents write
		n.dir, _ = os.UserHomeDir()
		n.dir = cmp.Or(n.dir, "/")
	}
	return n
}

// tell starts the commands, and waits for none.
func (n *notifier) tell(events []event.Event) {
	if n == nil {
		return
	}
	for i := range events {
		if e := &events[i]; e.Alerts() && (e.Kind == event.Ended || n.running.Load() < maxNotifying) {
			cmd, err := n.start(*e)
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
	if err := cmp.Or(os.Remove(input.Name()), event.NewEncoder(input, n.epic, event.Full).Write([]event.Event{e})); err != nil {
		return nil, err
	}
	if _, err := input.Seek(0, io.SeekStart); err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(context.Background(), "/bin/sh", "-c", bounded, "hmz-notify", n.command)
	cmd.Dir, cmd.Stdin, cmd.SysProcAttr = n.dir, input, &syscall.SysProcAttr{Setsid: true}
	return cmd, cmd.Start()
}
