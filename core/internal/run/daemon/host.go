package daemon

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/record/stream"
	"hmz.local/core/internal/run/execute"
	"hmz.local/core/internal/run/plan"
	"hmz.local/core/internal/self/collector"
	"hmz.local/core/internal/self/crash"
	"hmz.local/sdk/plugin/failure"
)

const hostVerb, daemonVerb = "host", "daemon"

func invocation(verb string) []string { return []string{"hmz", "internal", verb} }

// init turns the process into a run's host or the daemon, if it was started as one. So any
// program that imports this package, a test included, can be both with no line in its main.
func init() {
	var serve func() error
	switch args := os.Args[min(1, len(os.Args)):]; {
	case slices.Equal(args, invocation(hostVerb)[1:]):
		serve = host
	case slices.Equal(args, invocation(daemonVerb)[1:]):
		serve = serveDaemon
	default:
		return
	}
	if err := serve(); err != nil {
		fmt.Fprintf(os.Stderr, "hmz internal %s: %v\n", os.Args[2], err)
		os.Exit(1)
	}
	os.Exit(0)
}

// An order is what the starter of a run sends to the process that hosts it.
type order struct {
	Request plan.Request
	Result  string // the file for the closing object, or ""
	// HasBranch says that the request's Branch is not nil, since gob drops a pointer to "".
	HasBranch bool
}

// A report is what the host sends back, with one field set. The last has Dir or Refusal.
type report struct {
	Events       []event.Event
	Dir, Refusal string
}

// inherited takes over a descriptor from spawn, and keeps it from children.
func inherited(fd int, kind os.FileMode) (*os.File, error) {
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil || os.FileMode(stat.Mode)&unix.S_IFMT != kind {
		return nil, errors.New("only hmz starts this; use `hmz exec --detach`")
	}
	syscall.CloseOnExec(fd)
	return os.NewFile(uintptr(fd), "inherited"), nil
}

// host is the whole of the process that carries out one detached run.
func host() error {
	collector.PutOff()
	orders, err := inherited(3, unix.S_IFIFO)
	if err != nil {
		return err
	}
	reports, err := inherited(4, unix.S_IFIFO)
	if err != nil {
		return err
	}
	var o order
	if err := gob.NewDecoder(orders).Decode(&o); err != nil {
		return err
	}
	if o.HasBranch && o.Request.Branch == nil {
		o.Request.Branch = new("")
	}
	signalled, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	ctx, abandon := context.WithCancelCause(signalled)
	defer abandon(nil)
	starter, left := context.WithCancel(context.Background()) // ends when the starter closes its pipe
	outliveStarter := context.AfterFunc(starter, func() { abandon(failure.New(failure.Stopped, "its starter left before it began")) })
	go func() {
		_, _ = io.Copy(io.Discard, orders)
		left()
	}()

	var name string
	var unsaved error
	o.Request.Variables.Adopt = os.Setenv
	if o.Result != "" {
		o.Request.Ended = func(ended event.Event) { unsaved = stream.SaveClosing(o.Result, name, ended) }
	}
	out := gob.NewEncoder(reports)
	carry(ctx, o.Request, func(r report) {
		if r.Dir != "" {
			outliveStarter()
			crash.Watch()
			name = filepath.Base(r.Dir)
			logTo(filepath.Join(r.Dir, "host.log"))
		}
		_ = out.Encode(r) // a starter that has left is dealt with above
	})
	if unsaved != nil {
		return fmt.Errorf("cannot write --result %s: %w", o.Result, unsaved)
	}
	return nil
}

// carry takes a run to its end, and reports until it has begun or is refused.
func carry(ctx context.Context, request plan.Request, tell func(report)) {
	var mu sync.Mutex
	var settled bool
	send := func(r report) {
		mu.Lock()
		defer mu.Unlock()
		if !settled {
			settled = r.Events == nil
			tell(r)
		}
	}
	request.Detached = true
	request.Human = nil
	request.Began = func(dir string) { send(report{Dir: dir}) }
	request.Sink = event.SinkFunc(func(batch []event.Event) error {
		if len(batch) > 0 && batch[0].Kind != event.Ended {
			send(report{Events: batch})
		}
		return nil
	})
	prepared, err := plan.Prepare(ctx, request)
	if err != nil {
		send(report{Refusal: err.Error()})
		return
	}
	if ending := execute.Run(ctx, prepared).Ending; ending.How == event.HowRefused {
		send(report{Refusal: ending.Reason})
	}
}

// logTo sends this process's standard output and error to a file.
func logTo(path string) {
	log, err := openLog(path)
	if err == nil {
		err = errors.Join(unix.Dup2(int(log.Fd()), 1), unix.Dup2(int(log.Fd()), 2), log.Close())
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "hmz: cannot write %s: %v\n", path, err)
	}
}
