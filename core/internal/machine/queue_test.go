package machine

import (
	"context"
	"errors"
	"io"
	"testing"
	"testing/synctest"

	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/layout"
)

func openCommand(t *testing.T) Command {
	open := &fence.Policy{Rules: []fence.Rule{{Path: "/", Access: fence.Write}}, Online: true}
	return Command{Argv: []string{"true"}, Dir: t.TempDir(), Env: []string{"PATH=/usr/bin:/bin"}, Fence: open}
}

func TestAQueuedStartHeedsAStopAndHoldsUpNoGit(t *testing.T) {
	defer func(was chan struct{}) { starting = was }(starting)
	synctest.Test(t, func(t *testing.T) {
		starting = make(chan struct{}, 1)
		fenced := openCommand(t)
		leave, _ := awaitStart(t.Context(), &fenced)
		defer leave()
		for _, exempt := range []Command{{}, {Layout: &layout.Request{Git: new(layout.Git)}}} {
			if _, err := awaitStart(t.Context(), &exempt); err != nil {
				t.Fatal(err)
			}
		}
		ctx, stop := context.WithCancelCause(t.Context())
		stopped := errors.New("stopped")
		go func() {
			synctest.Wait()
			stop(stopped)
		}()
		if _, err := (Local{}).Start(ctx, fenced); !errors.Is(err, stopped) {
			t.Errorf("got %v", err)
		}
	})
}

func TestAStartLeavesTheQueueBeforePlannedAndOnAFailure(t *testing.T) {
	command := openCommand(t)
	command.Planned = func() error {
		if len(starting) > 0 {
			return errors.New("it still has its place")
		}
		return nil
	}
	if _, err := Run(t.Context(), Local{}, command, io.Discard); err != nil {
		t.Error(err)
	}
	command.Dir += "/gone"
	if _, err := Run(t.Context(), Local{}, command, io.Discard); err == nil || len(starting) > 0 {
		t.Errorf("got %v, with %d places taken", err, len(starting))
	}
}
